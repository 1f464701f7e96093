"""Serves the scripts and styles, under an address that changes whenever one of them does.

So a browser fetches each once, and never mixes an upgrade's modules with older ones from its cache.
"""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from escalations_api.dashboard.browser import PAGE_HEADERS

FOLDER = Path(__file__).with_name("static")


def version_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(each for each in folder.rglob("*") if each.is_file()):
        digest.update(f"{file.relative_to(folder)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:12]


def routes(version: str) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = StaticFiles(directory=FOLDER)

    @router.get("/assets/{wanted}/{path:path}")
    async def asset(request: Request, wanted: str, path: str) -> Response:
        response = await files.get_response(path, request.scope)
        response.headers.update(PAGE_HEADERS)
        # In a rolling upgrade the page may be another replica's, and our file must not be kept as that one's.
        if wanted == version:
            response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response

    return router
