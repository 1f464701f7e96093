"""A worker process's program. It runs as a plain file and imports little, to keep its memory small.

A job comes on stdin as three lines: `run` or `check` with the functions' names, the source as JSON, and the
context as JSON.
Each line on stdout is a kind and a JSON document: `ready`, `log`, `call` (answered on stdin) or `end`.
"""

import fcntl
import os
import resource
import signal
import sys
from types import ModuleType

MAX_MEMORY_BYTES = 32 * 1024 * 1024
MAX_STACK_BYTES = 1024 * 1024


def send(kind: str, document: str) -> None:
    # Newlines are removed, or a script could forge a message that is read as the next job's result.
    sys.stdout.write(kind + " " + document.replace("\n", " ") + "\n")
    sys.stdout.flush()


def call_host(call: str) -> str:
    send("call", call)
    return sys.stdin.readline()


def confine(parent_pipe: int) -> None:
    # Only the parent has this pipe's write end. When it closes, SIGIO ends even an endless loop.
    fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC)
    # Stop signals reach the whole process group, and the parent needs its workers while it drains.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    # Scripts have no API for files, sockets or processes. These limits also deny them to an engine exploit.
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))


def serve_one(engine: ModuleType, prelude: str, library: dict[str, str]) -> bool:
    """Runs one job, or returns False once stdin is closed.

    The QuickJS context is created before the job arrives, so that no write waits for it.
    """
    context = engine.Context()
    context.set_max_stack_size(MAX_STACK_BYTES)
    context.set_memory_limit(MAX_MEMORY_BYTES)
    context.add_callable("tell", lambda line: send("log", line))
    context.add_callable("ask", call_host)
    context.add_callable("readLibrary", library.get)
    step = context.eval(prelude)

    command, source, context_json = (sys.stdin.readline() for _ in range(3))
    if not context_json:
        return False
    kind, functions = command.split()
    thrown = None
    try:
        if kind == "check":
            # This makes a source that compiles and declares one of them fail before it runs.
            context.eval(f"let {functions}")
        # `eval` returns the last statement's value, which Python may fail to convert, so end with a 0.
        context.eval(context.parse_json(source) + ("" if kind == "check" else "\n;0"))
        step("start", context_json, functions)
        while context.execute_pending_job():
            pass
    except engine.JSException as error:
        thrown = str(error)
    context.set_memory_limit(2 * MAX_MEMORY_BYTES)  # enough to report running out of memory
    try:
        result = step("end") if thrown is None else step("threw", thrown)
    except engine.JSException:
        result = None
    send("end", result if isinstance(result, str) else "null")
    return True


def read(path: str) -> str:
    with open(path) as file:  # noqa: PTH123
        return file.read()


def main(engine_folder: str, parent_pipe: str) -> None:
    sys.path.append(engine_folder)
    import _quickjs  # type: ignore[import-not-found]

    folder = os.path.dirname(__file__)  # noqa: PTH120  (pathlib would add to every worker's memory)
    prelude = read(f"{folder}/prelude.js")
    names = os.listdir(f"{folder}/library")  # noqa: PTH208
    library = {name: read(f"{folder}/library/{name}") for name in names}
    confine(int(parent_pipe))
    send("ready", "{}")
    while serve_one(_quickjs, prelude, library):
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
