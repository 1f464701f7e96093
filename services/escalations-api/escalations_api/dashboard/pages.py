"""Serves each page's shell, and the sign-in form."""

import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from escalations_api.accounts.badges import shapes_in_use
from escalations_api.dashboard import assets, browser
from escalations_api.dashboard.menu import PAGES, MenuPage
from escalations_api.dashboard.rendering import Renderer
from escalations_api.dashboard.sessions import Sessions
from escalations_api.dashboard.sign_in import (
    CompanyNeeded,
    PasswordAuthenticator,
    SignedIn,
    Throttled,
    WrongCredentials,
)
from escalations_api.dashboard.sign_on_routes import sign_on_link
from escalations_api.escalations.claims import supervisor_roles
from escalations_api.tablets.models import Tablet
from floorline_contracts.base import JsonObject, duration
from floorline_contracts.phrases import phrase
from floorline_runtime import access, i18n
from floorline_runtime.db.database import Database
from floorline_runtime.erp_names import read_erp_name
from floorline_runtime.http.routing import Json
from floorline_runtime.problems import Unavailable

_KNOWN_USERS_LIFETIME = timedelta(days=365)

Endpoint = Callable[[Request], Awaitable[Response]]


def _now_ms() -> int:
    return int(time.time() * 1000)


def _describe(tablet: Tablet, badge_shapes: list[str]) -> JsonObject:
    return {
        "stationId": tablet.station_id,
        "lineId": tablet.line_id,
        "lockAfterMs": duration(tablet.lock_after).total_seconds() * 1000,
        "badgeShapes": badge_shapes,
    }


def routes(
    db: Database, sessions: Sessions, authenticator: PasswordAuthenticator, render: Renderer, *, demo: bool
) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def sign_in_form(
        request: Request, tablet: Tablet | None, status: int = 200, **values: object
    ) -> Response:
        """On an enrolled tablet this is the lock screen."""
        defaults = {"name": "", "company": "", "ask_company": False, "error": None, "sign_on": None}
        if tablet:
            nobody = {"grants": [], "csrf": "", "now": _now_ms(), "tablet": _describe(tablet, [])}
            return render(request, ["locked.html"], status, **defaults | values, me=nobody)
        return render(
            request, ["sign_in.html"], status, **defaults | values, exposed=browser.is_exposed(request)
        )

    def endpoint_for(page: MenuPage) -> Endpoint:
        has_styles = (assets.FOLDER / "styles" / f"{page.name}.css").exists()

        async def show_page(request: Request) -> Response:
            try:
                session, tablet = await sessions.find(request), await sessions.tablet_of(request)
                if session is None:
                    return sign_in_form(request, tablet, sign_on=await sign_on_link(db, request))
                caller = session.caller
                erp_name = await read_erp_name(db, caller.company_id)
                language = await sessions.language_of(session)
                supervisors = await supervisor_roles(db, caller.company_id)
                badge_shapes = await shapes_in_use(db, caller.company_id) if tablet else []
            except Unavailable as problem:
                return render(request, ["unavailable.html"], 503, detail=problem.detail)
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
                    "supervisorRoles": supervisors,
                    "tablet": tablet and _describe(tablet, badge_shapes),
                    "now": _now_ms(),
                },
            )

        return show_page

    async def sign_in(request: Request) -> Response:
        """The form posts to the requested page itself, so there is no `next` URL and no open redirect."""
        browser.check_same_origin(request)
        form = await browser.read_form(request)
        name, company = (form.get(field, "").replace("\0", "").strip() for field in ("name", "company"))
        entered: JsonObject = {"name": name, "company": company, "ask_company": bool(company)}
        known_users, tablet = browser.Cookie("known", request), None
        try:
            tablet = await sessions.tablet_of(request)
            entered["sign_on"] = await sign_on_link(db, request)
            outcome = await authenticator.authenticate(
                name,
                form.get("password", ""),
                company,
                known_users.value,
                tablet.company_id if tablet else None,
            )
        except Unavailable as problem:
            return sign_in_form(request, tablet, 503, **entered, error=problem.detail)
        match outcome:
            case SignedIn():
                response = RedirectResponse(browser.path_and_query(request), 303)
                try:
                    await sessions.begin(request, response, outcome.user_id, tablet)
                except Unavailable as problem:
                    return sign_in_form(request, tablet, 503, **entered, error=problem.detail)
                known_users.set(response, outcome.known_users, _KNOWN_USERS_LIFETIME)
                return response
            case CompanyNeeded():
                return sign_in_form(request, tablet, **entered | {"ask_company": True})
            case Throttled(seconds):
                throttled = sign_in_form(
                    request,
                    tablet,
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
                return sign_in_form(request, tablet, 200, **entered, error=error)

    for page in PAGES:
        router.add_api_route(page.path, endpoint_for(page), methods=["GET", "HEAD"])
        router.add_api_route(page.path, sign_in, methods=["POST"])

    @router.get("/session")
    async def read_session(request: Request) -> Response:
        """Lets a page that holds a draft go on under a later sign-in, without being reloaded."""
        session = await sessions.require(request)
        return Json({"userId": session.caller.user_id, "csrf": session.csrf}, headers=browser.DATA_HEADERS)

    @router.put("/session")
    async def stay_signed_in(request: Request) -> Response:
        await sessions.extend(await sessions.require(request), await sessions.tablet_of(request))
        return Response(status_code=204)

    @router.delete("/session")
    async def sign_out(request: Request) -> Response:
        response = Response(status_code=204)
        await sessions.sign_out(request, response)
        return response

    return router
