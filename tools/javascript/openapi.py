"""Writes each service's OpenAPI document to FOLDER/SERVICE.json, from the code and with no server.

python -m tools.javascript.openapi FOLDER
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

from floorline_contracts.bus import SERVICES, ServiceName, snake_name
from floorline_runtime.http.app import build_app
from floorline_runtime.runtime import Runtime

#: The settings that have no default. Wiring does no I/O, so nothing connects to these addresses.
_REQUIRED_SETTINGS = {
    "database_url": "postgresql://unused.invalid",
    "amqp_url": "amqp://unused.invalid",
    "mqtt_url": "mqtt://user:password@unused.invalid",
    "secret_key": "0" * 32,
}


def document_of(name: ServiceName) -> dict[str, Any]:
    service = importlib.import_module(f"{snake_name(name)}.app").SERVICE
    fields = service.settings.model_fields
    settings = service.settings(**{key: value for key, value in _REQUIRED_SETTINGS.items() if key in fields})
    runtime = Runtime(name, settings)
    routers = [*service.wire(runtime, settings), *runtime.routers()]
    return build_app(name, service.summary, routers, runtime.tokens, settings.max_body_bytes).openapi()


if __name__ == "__main__":
    for name in SERVICES:
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(document_of(name)))
