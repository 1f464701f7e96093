"""Translates a Postgres URL with libpq's parameters into what asyncpg takes.

asyncpg sends a parameter that it does not know to the server as a setting, which then refuses the login.
"""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

_DEFAULT_CONNECT_SEC = 3
_MAX_CONNECT_SEC = 60

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile")
_PASSED_ON = {
    *_FILES,
    *("host", "port", "dbname", "database", "user", "password", "service", "options"),
    *("sslmode", "sslpassword", "sslnegotiation", "ssl_min_protocol_version", "ssl_max_protocol_version"),
    *("target_session_attrs", "krbsrvname", "gsslib"),
}
#: Floorline names its own sessions, speaks UTF-8, and detects dead connections by itself.
_IGNORED = {
    *("application_name", "fallback_application_name", "client_encoding", "sslcompression"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    "load_balance_hosts",
}
#: Parameters that asyncpg lacks, each with the values that ask for nothing more than it does.
_HARMLESS_VALUES = {
    "channel_binding": ("prefer", "disable"),
    "gssencmode": ("prefer", "disable"),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
}


@dataclass(frozen=True)
class DatabaseUrl:
    dsn: str
    connect_sec: int


def parse_database_url(url: str) -> DatabaseUrl:
    """Raises a ValueError that names the parameter at fault, and quotes no password."""
    address, _, query = url.partition("?")
    given = dict(parse_qsl(query, keep_blank_values=True))
    connect_sec = _connect_sec(given.pop("connect_timeout", "0"))
    parameters = {name: value for name, value in given.items() if _is_passed_on(name, value) and value}
    _choose_authorities(parameters)
    for name in _FILES:
        if name in parameters:
            _check_file(name, parameters[name])
    return DatabaseUrl(f"{address}?{urlencode(parameters)}" if parameters else address, connect_sec)


def _connect_sec(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("connect_timeout must be a whole number of seconds")
    return min(int(text), _MAX_CONNECT_SEC) or _DEFAULT_CONNECT_SEC


def _is_passed_on(name: str, value: str) -> bool:
    if name in _HARMLESS_VALUES:
        if value not in _HARMLESS_VALUES[name]:
            raise ValueError(f"Floorline supports {name} only as {' or '.join(_HARMLESS_VALUES[name])}")
    elif name not in _PASSED_ON | _IGNORED:
        # An unescaped "?" in a password puts the rest of it here.
        shown = name if name.isidentifier() and "@" not in value else "after the ?"
        raise ValueError(f"the parameter {shown} is not one that Floorline supports. Remove it")
    return name in _PASSED_ON


def _choose_authorities(parameters: dict[str, str]) -> None:
    """`verify-full` trusts the system's authorities, unless one of libpq's three places names others."""
    if parameters.get("sslrootcert") == "system":
        if parameters.setdefault("sslmode", "verify-full") != "verify-full":
            raise ValueError("sslrootcert=system needs sslmode=verify-full")
    elif (
        parameters.get("sslmode") != "verify-full"
        or "sslrootcert" in parameters
        or os.environ.get("PGSSLROOTCERT")
        or os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))  # noqa: PTH110, PTH111
    ):
        return
    bundle = ssl.get_default_verify_paths().cafile
    if bundle is None:
        raise ValueError("this system has no file of certificate authorities. Name one in sslrootcert")
    parameters["sslrootcert"] = bundle


def _check_file(name: str, path: str) -> None:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"{name}: {path} cannot be read ({error.strerror})") from None
    if name != "passfile" and b"-----BEGIN " not in content:
        raise ValueError(f"{name}: {path} is not in PEM form")
