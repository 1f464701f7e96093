"""A subreaper: runs one program, and kills all its descendants when it or the parent process ends.

It prints the program's pid, then forwards each byte on standard input to the program as a signal number.
End of file, which also comes when the parent is killed, kills the program. Killing a process group would
miss Postgres's backends and Erlang's helpers, which each start a session of their own.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def send_signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def forward_signals(pid: int) -> None:
    while number := os.read(0, 1):
        send_signal(pid, number[0])
    send_signal(pid, signal.SIGKILL)


def kill_orphans() -> None:
    """Kills our children until none is left. As each dies, the kernel reparents its children to us."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                with contextlib.suppress(OSError):
                    if b"\nPPid:\t%d\n" % os.getpid() in Path("/proc", pid, "status").read_bytes():
                        os.kill(int(pid), signal.SIGKILL)
            os.wait()


def run_program(argv: list[str]) -> int:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    program = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    try:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: send_signal(program.pid, received))
        os.write(1, b"%d\n" % program.pid)
        threading.Thread(target=forward_signals, args=(program.pid,), daemon=True).start()
        while (ended := os.wait())[0] != program.pid:
            pass
    finally:
        kill_orphans()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(run_program(sys.argv[1:]))
