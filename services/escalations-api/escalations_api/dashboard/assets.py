"""Serves the static files under a URL that contains a hash of them all.

A browser can therefore cache each for good, and never mixes an upgrade's modules with older ones.
"""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from escalations_api.dashboard.browser import PAGE_HEADERS
from floorline_runtime import i18n

FOLDER = Path(__file__).with_name("static")


def version_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(each for each in folder.rglob("*") if each.is_file()):
        digest.update(f"{file.relative_to(folder)}\0".encode() + file.read_bytes())
    for file in sorted(i18n.LOCALES.glob("*.po")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


@cache
def _catalog_script(language: str) -> bytes:
    catalog = json.dumps(asdict(i18n.catalog(language)), ensure_ascii=False)
    return f"globalThis.floorlineCatalog = {catalog};".encode()


def routes(version: str) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = StaticFiles(directory=FOLDER)
    catalogs = {f"locales/{language}.js": language for language in i18n.LANGUAGES}

    @router.get("/assets/{requested_version}/{path:path}")
    async def asset(request: Request, requested_version: str, path: str) -> Response:
        if path in catalogs:
            response = Response(_catalog_script(catalogs[path]), media_type="text/javascript")
        else:
            response = await files.get_response(path, request.scope)
        response.headers.update(PAGE_HEADERS)
        # In a rolling upgrade another version may be requested. This file must not be cached as that one.
        if requested_version == version:
            response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response

    return router
