"""The install script gets Node.js for the JavaScript checks. Nothing here can really install."""

import pytest

from tests.stack import test_install

pytestmark = pytest.mark.integration

install = test_install.install


def test_the_javascript_checks_get_node_and_npm(install):
    done = install("--node", sudo='shift 2; echo "sudo: $*"', apt_get="exit 9")
    assert done.stdout.endswith("sudo: --as-root nodejs npm\n")


def test_an_old_node_is_refused_with_the_version_that_is_needed(install):
    done = install("--node", node="exit 1", npm="exit 9")
    assert done.returncode == 1
    assert "Node.js 18 or later" in done.stderr
