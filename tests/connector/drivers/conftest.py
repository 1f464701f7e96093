import pytest

pytest.register_assert_rewrite("tests.connector.drivers.shared")
