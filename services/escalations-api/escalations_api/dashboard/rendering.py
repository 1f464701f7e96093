"""Renders the dashboard's templates."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from escalations_api.dashboard import browser
from floorline_runtime import i18n


class Renderer:
    def __init__(self, assets_version: str) -> None:
        self._templates = Environment(
            loader=FileSystemLoader(Path(__file__).parent / "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals["assets"] = f"/assets/{assets_version}"

    def __call__(
        self,
        request: Request,
        names: list[str],
        status: int = 200,
        language: str | None = None,
        /,
        **values: object,
    ) -> Response:
        """In the browser's language, unless it is for a person who has one."""
        catalog = i18n.catalog(
            language or i18n.negotiate_language(request.headers.get("accept-language", ""))
        )
        values |= {"language": catalog.language, "_": catalog.gettext, "translated": catalog.translated}
        page = self._templates.select_template(names).render(values)
        return HTMLResponse(page, status, browser.PAGE_HEADERS)
