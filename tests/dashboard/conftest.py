import pytest

from tests.support.browser import browser, chromium  # noqa: F401


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure("escalations-api")
    return await shared_site.company()
