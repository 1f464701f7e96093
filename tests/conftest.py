"""Tests that only use services share a running site, each in a company of its own.

Tests that kill, freeze or stand in for a service take a site of their own.
"""

from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("tests.support")

from tests.support.browser import browser, chromium  # noqa: E402, F401
from tests.support.integration import (  # noqa: E402, F401
    pytest_itemcollected,
    pytest_runtest_call,
    pytest_runtest_setup,
)
from tests.support.oidc import oidc_provider  # noqa: E402, F401
from tests.support.servers import running_servers, shared_servers  # noqa: E402
from tests.support.site import Site, open_sites  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis mixes in the literals of every module of ours that happens to be imported, so its examples
# would depend on which tests ran before. It has no setting for that.
patch.object(providers, "_get_local_constants", providers.Constants).start()


@pytest.fixture(scope="session")
async def servers():
    async with shared_servers() as servers:
        yield servers


@pytest.fixture(scope="session")
async def shared_site(servers, tmp_path_factory):
    """Start what you need with `await shared_site.ensure(…)`, and never stop it."""
    async with Site(servers, tmp_path_factory.mktemp("shared-site")) as site:
        yield site


@pytest.fixture(scope="module")
async def module_site(servers, tmp_path_factory):
    async with Site(servers, tmp_path_factory.mktemp("module-site")) as site:
        yield site


@pytest.fixture
async def site(servers, tmp_path):
    async with Site(servers, tmp_path) as site:
        yield site


@pytest.fixture
async def fragile_site(tmp_path):
    """A site on its own Postgres and RabbitMQ, which the test may stop, kill and wipe."""
    async with running_servers(tmp_path) as servers, Site(servers, tmp_path) as site:
        yield site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Shows the end of each service's log beside a failure."""
    report = yield
    if report.failed:
        for site in open_sites:
            for log in sorted(site.folder.glob("*.log")):
                report.sections.append((str(log), log.read_text(errors="replace")[-3000:]))
    return report
