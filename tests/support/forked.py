"""Services that are forked from a process which has imported the runtime, to spare each start a second.

The tests of `floorline up` and of the deployment start them by their command.
"""

import multiprocessing
import os
import threading
from contextlib import suppress

from floorline_cli.commands.serve import serve
from floorline_cli.stack.process import ChildProcess
from tests.support.waiting import until

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["floorline_runtime.serve", "floorline_contracts.catalog", __name__])


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)


def _serve(service, env, log):
    os.setsid()  # Ctrl-C reaches only the tests
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for standard_stream in (1, 2):
            os.dup2(file.fileno(), standard_stream)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    serve(service)


class ForkedService(ChildProcess):
    def __init__(self, service, env, log):
        super().__init__(service, [], env, log)
        self._process = None

    @property
    def running(self):
        return self._process is not None and self._process.is_alive()

    async def start(self):
        assert not self.running, f"{self.name} is already running"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self._process = _forks.Process(target=_serve, args=(self.name, self.env, self.log), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    async def wait(self):
        await until(lambda: not self.running, timeout=120)
        code = self._process.exitcode
        return code if code >= 0 else 128 - code

    def _send(self, *signals):
        with suppress(ProcessLookupError):
            for number in signals:
                os.kill(self.pid, number)
