"""Runs compose.yaml's containers as plain processes, from their own commands, settings and files.

What an engine would do is done by rewriting text: each container gets a loopback address in place of its
name, each fixed port a free one, and each mount a path on this machine.
"""

import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from floorline_cli.stack.process import ChildProcess, free_port
from floorline_cli.stack.programs import DYNAMIC_SECURITY, MOSQUITTO

CHECKOUT = Path(__file__).parents[2]
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(MOSQUITTO.path().parent), *os.get_exec_path()])


def copy_checkout(folder):
    for name in ("compose.yaml", "Makefile"):
        shutil.copy(CHECKOUT / name, folder)
    shutil.copytree(CHECKOUT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("secrets"))
    (folder / "libs").symlink_to(CHECKOUT / "libs")


def make_deploy(folder, **variables):
    """With `echo` for Compose, which would need an engine."""
    command = [
        "make",
        "deploy",
        "COMPOSE=echo",
        "NAMES=mes.plant.test 10.0.0.5",
        f"PYTHON={shlex.quote(sys.executable)} -S",
    ]
    env = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout


def compose_config(folder, **variables):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    env = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **variables}
    done = subprocess.run(
        [*compose, "config"], cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ValueError(done.stderr)
    return yaml.safe_load(done.stdout)["services"]


def published(service):
    """Compose 1 and 2 spell the same mapping differently."""
    return [
        port
        if isinstance(port, str)
        else f"{port.get('host_ip', '')}:{port['published']}:{port['target']}".lstrip(":")
        for port in service.get("ports", [])
    ]


class Containers:
    def __init__(self, folder, services):
        self._folder = folder
        self._services = services
        network = f"127.{random.SystemRandom().randrange(1, 255)}.{random.SystemRandom().randrange(255)}"
        self.addresses = {name: f"{network}.{n}" for n, name in enumerate(services, 1)}
        self.addresses |= {"caddy": "127.0.0.1", "mosquitto": "127.0.0.1"}  # which the certificate names
        self.ports = {port: free_port() for port in (8000, 8080, 8443, 1883, 8883)}

    def child(self, name, command=None):
        service, paths = self._services[name], self._mount(name)
        env = {
            key: self._localise(name, str(value), {}) for key, value in service.get("environment", {}).items()
        }
        argv = [self._localise(name, word, paths) for word in command or service["command"]]
        home = self._folder / "containers" / name
        return ChildProcess(
            name, argv, {"PATH": PATH, "HOME": str(home), **env}, self._folder / f"{name}.log"
        )

    def health_check(self, name):
        _, *command = self._services[name]["healthcheck"]["test"]
        return self.child(name, command)

    def _mount(self, name):
        home = self._folder / "containers" / name
        home.mkdir(parents=True, exist_ok=True)
        paths, configurations = {"/usr/lib/mosquitto_dynamic_security.so": DYNAMIC_SECURITY.path()}, []
        for volume in self._services[name].get("volumes", []):
            source, target = (
                volume.split(":")[:2] if isinstance(volume, str) else (volume["source"], volume["target"])
            )
            paths[target] = Path(source)
            if not paths[target].is_absolute():
                paths[target] = home / source
                paths[target].mkdir(exist_ok=True)
            elif paths[target].parent.name == "deploy":
                configurations.append(paths[target])
                paths[target] = home / paths[target].name
        for original in configurations:
            text = self._localise(name, original.read_text(), paths)
            text = text.replace("admin off\n", f"admin off\n\tdefault_bind {self.addresses[name]}\n")
            text = text.replace("http://:", f"http://{self.addresses[name]}:")
            # As root it would otherwise switch to a user who cannot enter the test's folder.
            (home / original.name).write_text(text + ("user root\n" if name == "mosquitto" else ""))
        return paths

    def _localise(self, name, text, paths):
        names = "|".join(self.addresses)
        text = re.sub(
            rf"(?:(?<=//)|(?<=@)|(?<=dynamic a )|^)({names})(?=:| 8000)", lambda m: self.addresses[m[1]], text
        )
        text = re.sub(r"\b(8000|8080|8443|1883|8883)\b", lambda m: str(self.ports[int(m[1])]), text)
        text = text.replace("0.0.0.0", self.addresses[name])
        for target, path in paths.items():
            text = re.sub(rf"(?<!\S){re.escape(target)}(?=[/\s;]|$)", str(path), text)
        return text
