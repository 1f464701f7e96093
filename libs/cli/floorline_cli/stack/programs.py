"""Locates the installed programs of Postgres, RabbitMQ and Mosquitto.

The install script runs this file before any package exists, so it imports only the standard library.
"""

import glob
import os
import sys
from dataclasses import dataclass
from pathlib import Path


class StackError(Exception):
    """The stack cannot start. The text says why, and what to do."""


@dataclass(frozen=True)
class Program:
    title: str
    debian_package: str
    name: str
    folders: tuple[str, ...] = ()  # patterns, searched before PATH

    def locate(self) -> Path | None:
        # A Path cannot glob an absolute pattern. Reversed, so that the newest Postgres comes first.
        known = [found for pattern in self.folders for found in sorted(glob.glob(pattern), reverse=True)]  # noqa: PTH207
        return next(
            (path for folder in known + os.get_exec_path() if (path := Path(folder, self.name)).is_file()),
            None,
        )

    def path(self) -> Path:
        if found := self.locate():
            return found
        raise StackError(
            f"{self.title} is not installed. In a checkout, run `make install`; "
            f"otherwise install it with your package manager (Debian calls it {self.debian_package})."
        )


POSTGRES = Program(
    "Postgres 15 or later",
    "postgresql",
    "postgres",
    ("/usr/lib/postgresql/[2-8][0-9]/bin", "/usr/lib/postgresql/1[5-9]/bin", "/usr/pgsql-1[5-9]/bin"),
)
# The rabbitmq-server on Debian's PATH is a wrapper that switches to the system's user and folders.
RABBITMQ = Program("RabbitMQ 3.10 or later", "rabbitmq-server", "rabbitmq-server", ("/usr/lib/rabbitmq/bin",))
MOSQUITTO = Program("Mosquitto 2.0 or later", "mosquitto", "mosquitto", ("/usr/sbin", "/usr/local/sbin"))
DYNAMIC_SECURITY = Program(
    "Mosquitto's dynamic security plugin",
    "mosquitto",
    "mosquitto_dynamic_security.so",
    ("/usr/lib/*-linux-gnu*", "/usr/lib64", "/usr/lib", "/usr/local/lib"),
)
PROGRAMS = (POSTGRES, RABBITMQ, MOSQUITTO, DYNAMIC_SECURITY)

if __name__ == "__main__":
    sys.stdout.writelines(f"{each.debian_package} {each.title}\n" for each in PROGRAMS if not each.locate())
