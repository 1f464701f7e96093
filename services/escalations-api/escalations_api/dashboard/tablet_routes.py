"""What a shared tablet's browser calls: enrolment, badge scans, locking, and the lock screen's list."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from escalations_api.dashboard import browser
from escalations_api.dashboard.rendering import Renderer
from escalations_api.dashboard.sessions import Sessions
from escalations_api.escalations.outages import OutageMonitor
from escalations_api.tablets import store
from escalations_api.tablets.badge_sign_in import BadgeAuthenticator, NotABadge
from escalations_api.tablets.models import BadgeScan, Tablet
from escalations_api.tablets.urgent_work import urgent_work
from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Database
from floorline_runtime.http.routing import Json
from floorline_runtime.problems import Unauthenticated, Unavailable


def routes(
    db: Database, sessions: Sessions, badges: BadgeAuthenticator, outages: OutageMonitor, render: Renderer
) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    async def require_tablet(request: Request) -> Tablet:
        browser.check_same_origin(request)
        if tablet := await sessions.tablet_of(request):
            return tablet
        raise Unauthenticated(phrase("Badges work only on a tablet that an admin has enrolled."))

    def enrolment_form(request: Request, status: int = 200, error: str | None = None) -> Response:
        return render(request, ["enrol.html"], status, error=error, exposed=browser.is_exposed(request))

    @router.get("/tablet")
    async def show_enrolment(request: Request) -> Response:
        return enrolment_form(request)

    @router.post("/tablet")
    async def enrol(request: Request) -> Response:
        browser.check_same_origin(request)
        code = (await browser.read_form(request)).get("code", "")
        response = RedirectResponse("/", 303)
        try:
            if secret := await store.redeem_code(db, code):
                await sessions.enrol(request, response, secret)
                return response
        except Unavailable as problem:
            return enrolment_form(request, 503, problem.detail)
        return enrolment_form(
            request, error=phrase("This code is wrong, used or over an hour old. Ask an admin for a new one.")
        )

    @router.post("/tablet/scan")
    async def scan(request: Request, body: BadgeScan) -> Response:
        """A scan that is no badge is no error, since it may be a label."""
        tablet, session = await require_tablet(request), await sessions.find(request)
        # The token's cache can show a session for a moment after it has ended.
        signed_in = session.caller if session and await sessions.extend(session, tablet) else None
        outcome = await badges.scan(tablet, body.text, signed_in)
        if isinstance(outcome, NotABadge):
            return Json({"outcome": "no-badge", "waitSec": outcome.wait_sec}, 200, browser.DATA_HEADERS)
        if outcome.token is None:
            return Json({"outcome": "unchanged"}, 200, browser.DATA_HEADERS)
        response = Json(
            {"outcome": "returned" if outcome.is_same_operator else "changed"}, 200, browser.DATA_HEADERS
        )
        sessions.set_cookies(request, response, outcome.token)
        return response

    @router.post("/tablet/lock")
    async def lock(request: Request) -> Response:
        """Ends the session. The operator stays at the station, and keeps their claims."""
        await sessions.require(request)
        response = Response(status_code=204)
        await sessions.end(request, response)
        return response

    @router.get("/tablet/work")
    async def list_urgent_work(request: Request) -> Response:
        work = await urgent_work(db.queues, await require_tablet(request))
        return Json({"items": work, "down": []} | outages.current(), 200, browser.DATA_HEADERS)

    return router
