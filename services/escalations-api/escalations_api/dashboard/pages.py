"""Serves each page's shell, and the sign-in form."""

import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from escalations_api.dashboard import assets, browser
from escalations_api.dashboard.doorman import Admitted, Doorman, Wait, WhichCompany, Wrong
from escalations_api.dashboard.menu import PAGES, Page
from escalations_api.dashboard.sessions import Sessions
from floorline_runtime.problems import Unavailable

_HERE = Path(__file__).parent
_KNOWN_FOR = timedelta(days=365)
_MAX_FORM_BYTES = 16 * 1024

Endpoint = Callable[[Request], Awaitable[Response]]


def routes(sessions: Sessions, doorman: Doorman, *, assets_version: str, demo: bool) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    templates = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["assets"] = f"/assets/{assets_version}"

    def render(names: list[str], status: int = 200, **values: object) -> Response:
        return HTMLResponse(templates.select_template(names).render(values), status, browser.PAGE_HEADERS)

    def sign_in_form(request: Request, status: int = 200, **values: object) -> Response:
        exposed = not browser.is_https(request) and not browser.is_loopback(request)
        blank = {"name": "", "company": "", "ask_company": False, "error": None, "exposed": exposed}
        return render(["sign_in.html"], status, **blank | values)

    def show(page: Page) -> Endpoint:
        has_styles = (assets.FOLDER / "styles" / f"{page.name}.css").exists()

        async def show_page(request: Request) -> Response:
            try:
                session = await sessions.find(request)
            except Unavailable as problem:
                return render(["unavailable.html"], 503, detail=problem.detail)
            if session is None:
                return sign_in_form(request)
            caller = session.caller
            menu = [each for each in PAGES if each.is_for(caller)]
            allowed = page in menu
            return render(
                [f"{page.name}.html", "page.html"] if allowed else ["forbidden.html"],
                200 if allowed else 403,
                page=page,
                has_styles=has_styles,
                menu=menu,
                me={
                    "id": caller.user_id,
                    "name": caller.name,
                    "fullName": caller.full_name,
                    "isAdmin": caller.is_admin,
                    "grants": [grant.model_dump() for grant in caller.grants],
                    "pages": [each.path for each in menu],
                    "csrf": session.csrf,
                    "demo": demo,
                    "now": int(time.time() * 1000),
                },
            )

        return show_page

    async def sign_in(request: Request) -> Response:
        """The form posts to the page that was asked for, so there is no redirect for a link to bend."""
        browser.check_same_origin(request)
        sent = (await request.body())[:_MAX_FORM_BYTES].decode(errors="replace")
        form = dict(parse_qsl(sent))
        name, company = (form.get(field, "").replace("\0", "").strip() for field in ("name", "company"))
        typed = {"name": name, "company": company, "ask_company": bool(company)}
        known = browser.Cookie("known", request)
        try:
            outcome = await doorman.check(name, form.get("password", ""), company, known.value)
        except Unavailable as problem:
            return sign_in_form(request, 503, **typed, error=problem.detail)
        match outcome:
            case Admitted():
                query = f"?{request.url.query}" if request.url.query else ""
                response = RedirectResponse(request.url.path + query, 303)
                await sessions.begin(request, response, outcome.user_id)
                known.set(response, outcome.known, _KNOWN_FOR)
                return response
            case WhichCompany():
                return sign_in_form(request, name=name, ask_company=True)
            case Wait(seconds):
                slowed = sign_in_form(request, 429, **typed, error=f"Too many wrong tries. Wait {seconds} s.")
                slowed.headers["Retry-After"] = str(seconds)
                return slowed
            case Wrong():
                what = "name, company or password" if company else "name or password"
                return sign_in_form(request, 200, **typed, error=f"Wrong {what}. Try again, or ask an admin.")

    for page in PAGES:
        router.add_api_route(page.path, show(page), methods=["GET", "HEAD"])
        router.add_api_route(page.path, sign_in, methods=["POST"])

    @router.put("/session")
    async def stay_signed_in(request: Request) -> Response:
        await sessions.extend(await sessions.admit(request))
        return Response(status_code=204)

    @router.delete("/session")
    async def sign_out(request: Request) -> Response:
        await sessions.admit(request)
        response = Response(status_code=204)
        await sessions.end(request, response)
        return response

    return router
