"""Browser security: response headers, cookies and the same-origin check."""

from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from fastapi import Request, Response

from floorline_contracts.phrases import phrase
from floorline_runtime.outbound.guard import is_loopback_host
from floorline_runtime.problems import Forbidden

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

PAGE_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}

#: For proxied API responses, which may contain any user's text and must never run as a page of this origin.
DATA_HEADERS = PAGE_HEADERS | {
    "Content-Security-Policy": "default-src 'none'; sandbox allow-downloads",
    "Cross-Origin-Resource-Policy": "same-origin",
}

#: For a form whose answer redirects to another site. Browsers apply `form-action` to each redirect.
REDIRECTING_FORM_HEADERS = PAGE_HEADERS | {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY.replace("form-action 'self'", "form-action *")
}

_MAX_FORM_BYTES = 16 * 1024


def is_https(request: Request) -> bool:
    return request.url.scheme == "https"


def is_loopback(request: Request) -> bool:
    return is_loopback_host(request.url.hostname or "")


def is_exposed(request: Request) -> bool:
    """Whether a secret would cross a network unencrypted."""
    return not is_https(request) and not is_loopback(request)


def path_and_query(request: Request) -> str:
    return request.url.path + (f"?{request.url.query}" if request.url.query else "")


async def read_form(request: Request) -> dict[str, str]:
    """Anybody can post a form, so no more of it is kept than a real one needs."""
    body = b""
    async for chunk in request.stream():
        body += chunk[: _MAX_FORM_BYTES - len(body)]
    return dict(parse_qsl(body.decode(errors="replace")))


def check_same_origin(request: Request) -> None:
    """Refuses cross-site requests. SameSite cookies allow other ports and subdomains, and miss sign-in."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        is_cross_site = site != "same-origin"
    else:
        is_cross_site = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    if is_cross_site:
        raise Forbidden(
            phrase("This request came from another site. Open the dashboard itself."), code="cross-site"
        )


class Cookie:
    """An HttpOnly cookie of the dashboard, with the value that the request carried."""

    def __init__(self, purpose: str, request: Request) -> None:
        self._secure = is_https(request) or not is_loopback(request)
        # A browser shares cookies between a host's ports, so two stacks need two names.
        port = f"-{request.url.port}" if request.url.port else ""
        self._name = f"{'__Host-' if self._secure else ''}floorline-{purpose}{port}"
        self.value = request.cookies.get(self._name, "")

    def set(self, response: Response, value: str, lifetime: timedelta) -> None:
        max_age = int(lifetime.total_seconds())
        response.set_cookie(self._name, value, max_age, secure=self._secure, httponly=True, samesite="lax")

    def clear(self, response: Response) -> None:
        self.set(response, "", timedelta(0))
