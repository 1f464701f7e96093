"""Keeps tests that start a server or another program out of `make check`, by the marker `integration`.

A test that uses a server's fixture gets the marker by itself. Any other test that starts a process fails
until it is marked, so the quick set stays free of servers without a list of tests to maintain.
"""

import shlex
import sys

import pytest

SERVER_FIXTURES = {"servers", "fragile_site", "chromium", "bench_broker", "oidc_provider"}

# A script sandbox's worker is no server, starts in milliseconds, and cannot start a process itself.
_ALLOWED = "/hook_runner/sandbox/"

_refused = None  # a list while an unmarked test is set up or run


class UnmarkedProcess(Exception):
    def __init__(self, command):
        super().__init__(
            f"This test starts a process, so mark it `@pytest.mark.integration`. It ran: {command}"
        )


def _refuse_processes(event, arguments):
    if event == "subprocess.Popen" and _refused is not None:
        command = shlex.join(map(str, arguments[1]))
        if _ALLOWED not in command:
            _refused.append(UnmarkedProcess(command))
            raise _refused[-1]


sys.addaudithook(_refuse_processes)


def pytest_itemcollected(item):
    if SERVER_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.integration)


def _guarded(item):
    global _refused
    refused = _refused = None if item.get_closest_marker("integration") else []
    try:
        result = yield
    finally:
        _refused = None
    if refused:  # the code under test caught the error
        raise refused[0]
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    return (yield from _guarded(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    return (yield from _guarded(item))
