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
from escalations_api.dashboard.menu import PAGES, MenuPage
from escalations_api.dashboard.sessions import Sessions
from escalations_api.dashboard.sign_in import (
    CompanyNeeded,
    PasswordAuthenticator,
    SignedIn,
    Throttled,
    WrongCredentials,
)
from floorline_contracts.phrases import phrase
from floorline_runtime import access, i18n
from floorline_runtime.db.database import Database
from floorline_runtime.erp_names import read_erp_name
from floorline_runtime.problems import Unavailable

_HERE = Path(__file__).parent
_KNOWN_USERS_LIFETIME = timedelta(days=365)
_MAX_FORM_BYTES = 16 * 1024

Endpoint = Callable[[Request], Awaitable[Response]]


def routes(
    db: Database, sessions: Sessions, authenticator: PasswordAuthenticator, *, assets_version: str, demo: bool
) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    templates = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["assets"] = f"/assets/{assets_version}"

    def render(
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
        return HTMLResponse(templates.select_template(names).render(values), status, browser.PAGE_HEADERS)

    def sign_in_form(request: Request, status: int = 200, **values: object) -> Response:
        exposed = not browser.is_https(request) and not browser.is_loopback(request)
        defaults = {"name": "", "company": "", "ask_company": False, "error": None, "exposed": exposed}
        return render(request, ["sign_in.html"], status, None, **defaults | values)

    def endpoint_for(page: MenuPage) -> Endpoint:
        has_styles = (assets.FOLDER / "styles" / f"{page.name}.css").exists()

        async def show_page(request: Request) -> Response:
            try:
                session = await sessions.find(request)
                erp_name = session and await read_erp_name(db, session.caller.company_id)
                language = await sessions.language_of(session) if session else None
            except Unavailable as problem:
                return render(request, ["unavailable.html"], 503, detail=problem.detail)
            if session is None:
                return sign_in_form(request)
            caller = session.caller
            menu = [each for each in PAGES if each.is_offered_to(caller)]
            allowed = page in menu
            return render(
                request,
                [f"{page.name}.html", "page.html"] if allowed else ["forbidden.html"],
                200 if allowed else 403,
                language,
                page=page,
                has_styles=has_styles,
                menu=menu,
                me={
                    "id": caller.user_id,
                    "name": caller.name,
                    "fullName": caller.full_name,
                    "isAdmin": access.is_admin(caller),
                    "grants": [grant.model_dump() for grant in caller.grants],
                    "pages": [each.path for each in menu],
                    "csrf": session.csrf,
                    "demo": demo,
                    "erpName": erp_name,
                    "languages": i18n.LANGUAGES,
                    "now": int(time.time() * 1000),
                },
            )

        return show_page

    async def sign_in(request: Request) -> Response:
        """The form posts to the requested page itself, so there is no `next` URL and no open redirect."""
        browser.check_same_origin(request)
        body = (await request.body())[:_MAX_FORM_BYTES].decode(errors="replace")
        form = dict(parse_qsl(body))
        name, company = (form.get(field, "").replace("\0", "").strip() for field in ("name", "company"))
        entered = {"name": name, "company": company, "ask_company": bool(company)}
        known_users = browser.Cookie("known", request)
        try:
            outcome = await authenticator.authenticate(
                name, form.get("password", ""), company, known_users.value
            )
        except Unavailable as problem:
            return sign_in_form(request, 503, **entered, error=problem.detail)
        match outcome:
            case SignedIn():
                query = f"?{request.url.query}" if request.url.query else ""
                response = RedirectResponse(request.url.path + query, 303)
                await sessions.begin(request, response, outcome.user_id)
                known_users.set(response, outcome.known_users, _KNOWN_USERS_LIFETIME)
                return response
            case CompanyNeeded():
                return sign_in_form(request, name=name, ask_company=True)
            case Throttled(seconds):
                throttled = sign_in_form(
                    request,
                    429,
                    **entered,
                    error=phrase("Too many wrong tries. Wait {seconds} s.", seconds=seconds),
                )
                throttled.headers["Retry-After"] = str(seconds)
                return throttled
            case WrongCredentials():
                error = (
                    phrase("Wrong name, company or password. Try again, or ask an admin.")
                    if company
                    else phrase("Wrong name or password. Try again, or ask an admin.")
                )
                return sign_in_form(request, 200, **entered, error=error)

    for page in PAGES:
        router.add_api_route(page.path, endpoint_for(page), methods=["GET", "HEAD"])
        router.add_api_route(page.path, sign_in, methods=["POST"])

    @router.put("/session")
    async def stay_signed_in(request: Request) -> Response:
        await sessions.extend(await sessions.require(request))
        return Response(status_code=204)

    @router.delete("/session")
    async def sign_out(request: Request) -> Response:
        await sessions.require(request)
        response = Response(status_code=204)
        await sessions.end(request, response)
        return response

    return router
