"""The browser's side of single sign-on: the way to the provider, and the callback from it."""

import secrets
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from escalations_api.dashboard import browser
from escalations_api.dashboard.menu import PAGES
from escalations_api.dashboard.rendering import Renderer
from escalations_api.dashboard.sessions import Sessions
from escalations_api.domain.id_tokens import ProviderError
from escalations_api.domain.sign_on_attempts import ATTEMPT_LIFETIME, SignOnAttempt
from escalations_api.sign_on import store
from escalations_api.sign_on.accounts import SignOnAccounts, SignOnRefused
from escalations_api.sign_on.models import SignOn
from escalations_api.sign_on.oidc_client import OidcClient
from floorline_contracts.base import JsonObject, now
from floorline_contracts.phrases import phrase
from floorline_runtime import i18n
from floorline_runtime.db.database import Database
from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable

_MAX_DESTINATION_LENGTH = 500  # it travels in `state`, whose length providers limit


async def sign_on_link(db: Database, request: Request) -> JsonObject | None:
    """What the sign-in form offers, if any company has a provider."""
    if not await store.is_in_use(db):
        return None
    provider = await store.of_only_company(db)
    query = urlencode({"next": browser.path_and_query(request)})
    return {"href": f"/sign-on?{query}", "name": provider and provider.name}


def _own_page(address: str) -> str:
    """Keeps an address only if it is one of the dashboard's pages, so there is no open redirect."""
    path = address.partition("?")[0]
    if not any(page.path == path for page in PAGES):
        return "/"
    return address if len(address) <= _MAX_DESTINATION_LENGTH and address.isprintable() else path


def _redirect_uri(request: Request, provider: SignOn) -> str:
    """Each company has its own, against mix-up attacks by another's provider (RFC 9700, section 4.4)."""
    return f"{request.url.scheme}://{request.url.netloc}/sign-on/callback/{provider.company_id}"


def routes(
    db: Database, sessions: Sessions, oidc: OidcClient, accounts: SignOnAccounts, render: Renderer
) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def company_form(request: Request, destination: str, company: str, error: str | None = None) -> Response:
        page = render(request, ["sign_on.html"], destination=destination, company=company, error=error)
        page.headers.update(browser.REDIRECTING_FORM_HEADERS)
        return page

    def failure(request: Request, status: int, destination: str, error: str, cause: str = "") -> Response:
        values = {"destination": destination, "error": error, "cause": cause}
        return render(request, ["sign_on_failed.html"], status, **values)

    def provider_failure(request: Request, provider: SignOn, destination: str, cause: str) -> Response:
        log.warning("single sign-on failed", issuer=provider.issuer, cause=cause)
        error = phrase("{name} did not sign you in. Try again, or ask an admin.", name=provider.name)
        return failure(request, 502, destination, error, cause)

    async def is_barred(request: Request) -> bool:
        """On a shared tablet, the provider's own session would sign the next person in as the last."""
        return browser.is_exposed(request) or await sessions.tablet_of(request) is not None

    @router.api_route("/sign-on", methods=["GET", "POST"])
    async def begin(request: Request) -> Response:
        """Only a POST chooses a company, so another site's link cannot sign somebody in to its own."""
        destination = _own_page(request.query_params.get("next", "/"))
        try:
            if await is_barred(request):
                return RedirectResponse(destination, 303)
            if request.method == "POST":
                browser.check_same_origin(request)
                company = (await browser.read_form(request)).get("company", "").replace("\0", "").strip()
                if not (provider := await store.of_named_company(db, company)):
                    error = phrase("No company of this name has single sign-on. Check it, or ask an admin.")
                    return company_form(request, destination, company, error)
            elif not (provider := await store.of_only_company(db)):
                return company_form(request, destination, request.query_params.get("company", ""))
        except Unavailable as problem:
            return failure(request, 503, destination, problem.detail)
        cookie = browser.Cookie("sign-on", request)
        attempt = SignOnAttempt.begin(
            cookie.value or secrets.token_urlsafe(32), provider.client, destination, now()
        )
        try:
            url = await oidc.authorization_url(provider, attempt, _redirect_uri(request, provider))
        except ProviderError as cause:
            return provider_failure(request, provider, destination, str(cause))
        response = RedirectResponse(url, 303, browser.PAGE_HEADERS)
        cookie.set(response, attempt.browser_key, ATTEMPT_LIFETIME)
        return response

    async def finish(request: Request, company_id: str) -> Response:
        answer, browser_key = dict(request.query_params), browser.Cookie("sign-on", request).value
        provider = await store.read(db, company_id)
        attempt = provider and SignOnAttempt.resume(
            browser_key, provider.client, answer.get("state", ""), now()
        )
        if not provider or not attempt or await is_barred(request):
            error = phrase("This sign-in took too long, or began in another browser. Try again.")
            return failure(request, 400, "/", error)
        destination = _own_page(attempt.destination)
        try:
            person = await oidc.identify(provider, attempt, _redirect_uri(request, provider), answer)
        except ProviderError as cause:
            return provider_failure(request, provider, destination, str(cause))
        language = i18n.negotiate_language(request.headers.get("accept-language", ""))
        outcome = await accounts.sign_in(provider, person, language, sessions.sign_on_idle)
        if isinstance(outcome, SignOnRefused):
            return failure(request, 403, destination, outcome.reason)
        response = RedirectResponse(destination, 303, browser.PAGE_HEADERS)
        await sessions.replace(request, response, outcome.token)
        return response

    @router.get("/sign-on/callback/{company_id}")
    async def callback(request: Request, company_id: str) -> Response:
        try:
            return await finish(request, company_id)
        except Unavailable as problem:
            return failure(request, 503, "/", problem.detail)

    return router
