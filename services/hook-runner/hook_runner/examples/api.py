"""The endpoint /api/script-examples."""

from pathlib import Path

from fastapi import APIRouter

from floorline_contracts.base import Model
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router


class ScriptExample(Model):
    id: str
    name: str
    source: str


class ScriptExamples(Model):
    items: list[ScriptExample]


def routes() -> APIRouter:
    api = api_router("Scripts")
    examples = [
        ScriptExample(id=file.stem, name=file.stem.title(), source=file.read_text(encoding="utf-8"))
        for file in sorted(Path(__file__).parent.glob("*.js"))
    ]

    @api.get("/api/script-examples")
    async def list_examples(_caller: Admin) -> ScriptExamples:
        """The scripts that come with Floorline. To use one, fill in its settings and save it as a script."""
        return ScriptExamples(items=examples)

    return api
