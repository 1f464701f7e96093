from contextlib import suppress
from pathlib import Path


def about(pid, what):
    return Path(f"/proc/{pid}/{what}").read_text()


def state_and_parent(pid):
    with suppress(OSError):
        state, parent = about(pid, "stat").rpartition(")")[2].split()[:2]
        return state, int(parent)
    return "X", 0


def is_alive(pid):
    return state_and_parent(pid)[0] not in "ZX"


def children_of(parent):
    pids = [int(folder.name) for folder in Path("/proc").glob("[0-9]*")]
    return [pid for pid in pids if state_and_parent(pid)[1] == parent and is_alive(pid)]
