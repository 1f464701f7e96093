"""A worker process. It is started as a file, and imports next to nothing so that it stays small.

A job comes on stdin as three lines: `run` or `check`, the source as JSON, and the context as JSON.
Each line on stdout is a word and a JSON document: `ready`, `log`, `call` (answered on stdin) or `end`.
"""

import fcntl
import os
import resource
import signal
import sys
from types import ModuleType

MEMORY_BYTES = 32 * 1024 * 1024
STACK_BYTES = 1024 * 1024


def say(word: str, document: str) -> None:
    # A script that could write a line of its own could answer for the next company's.
    sys.stdout.write(word + " " + document.replace("\n", " ") + "\n")
    sys.stdout.flush()


def ask(call: str) -> str:
    say("call", call)
    return sys.stdin.readline()


def confine(lifeline: int) -> None:
    # Only the parent holds this pipe's other end. When it closes, SIGIO ends even an endless loop.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    # These reach the whole process group, and the parent needs its workers while it drains.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    # JavaScript has no way to open a file or a socket. With these, neither has a fault in the engine.
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))


def serve_one(engine: ModuleType, prelude: str) -> bool:
    """The context is made before its job comes, so that no write waits for that."""
    context = engine.Context()
    context.set_max_stack_size(STACK_BYTES)
    context.set_memory_limit(MEMORY_BYTES)
    context.add_callable("tell", lambda line: say("log", line))
    context.add_callable("ask", ask)
    step = context.eval(prelude)

    kind, source, given = (sys.stdin.readline() for _ in range(3))
    if not given:
        return False
    thrown = None
    try:
        if kind == "check\n":
            # A source that compiles and declares `main` now fails before its first statement.
            context.eval("let main")
        # The engine hands us the last statement's value, which may be one that Python cannot take.
        context.eval(context.parse_json(source) + ("" if kind == "check\n" else "\n;0"))
        step("start", given)
        while context.execute_pending_job():
            pass
    except engine.JSException as error:
        thrown = str(error)
    context.set_memory_limit(2 * MEMORY_BYTES)  # room to say that it ran out
    try:
        ending = step("end") if thrown is None else step("threw", thrown)
    except engine.JSException:
        ending = None
    say("end", ending if isinstance(ending, str) else "null")
    return True


def main(engine_folder: str, lifeline: str, prelude: str) -> None:
    sys.path.append(engine_folder)
    import _quickjs  # type: ignore[import-not-found]

    confine(int(lifeline))
    say("ready", "{}")
    while serve_one(_quickjs, prelude):
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
