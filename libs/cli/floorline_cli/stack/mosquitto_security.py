"""The initial configuration of Mosquitto's dynamic security plugin.

`make deploy` imports this before any package is installed, so it uses only the standard library.
"""

import base64
import hashlib
import json
import secrets

USER = "admin"


def initial_security_file(password: str) -> str:
    """Returns the plugin's JSON file, with the admin as its only client.

    mosquitto_ctrl could write it, but would expose the password on a command line.
    """
    salt, iterations = secrets.token_bytes(12), 101
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, iterations)
    admin = {
        "username": USER,
        "password": base64.b64encode(digest).decode(),
        "salt": base64.b64encode(salt).decode(),
        "iterations": iterations,
        "roles": [{"rolename": USER}],
    }
    acls = [
        {"acltype": kind, "topic": topic, "allow": True}
        for topic in ("$CONTROL/dynamic-security/#", "floorline/#")
        for kind in ("publishClientSend", "publishClientReceive", "subscribePattern")
    ]
    defaults = {
        "publishClientSend": False,
        "publishClientReceive": True,
        "subscribe": False,
        "unsubscribe": True,
    }
    return json.dumps(
        {"defaultACLAccess": defaults, "clients": [admin], "roles": [{"rolename": USER, "acls": acls}]}
    )
