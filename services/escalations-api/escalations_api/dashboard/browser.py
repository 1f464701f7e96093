"""What the dashboard asks of a browser: its cookies, its content policy, and where a request came from."""

from datetime import timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response

from floorline_runtime.problems import Forbidden

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

PAGE_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}

#: An API's answer may hold anybody's text, and must never run as a page of this origin.
DATA_HEADERS = PAGE_HEADERS | {
    "Content-Security-Policy": "default-src 'none'; sandbox allow-downloads",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_https(request: Request) -> bool:
    return request.url.scheme == "https"


def is_loopback(request: Request) -> bool:
    host = request.url.hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_same_origin(request: Request) -> None:
    """SameSite lets another port or subdomain through, and does nothing for the sign-in form."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        foreign = site != "same-origin"
    else:
        foreign = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    if foreign:
        raise Forbidden("This request came from another site. Open the dashboard itself.", code="cross-site")


class Cookie:
    def __init__(self, purpose: str, request: Request) -> None:
        self._secure = is_https(request) or not is_loopback(request)
        # A browser shares cookies between a host's ports, so two stacks need two names.
        port = f"-{request.url.port}" if request.url.port else ""
        self._name = f"{'__Host-' if self._secure else ''}floorline-{purpose}{port}"
        self.value = request.cookies.get(self._name, "")

    def set(self, response: Response, value: str, lasts: timedelta) -> None:
        max_age = int(lasts.total_seconds())
        response.set_cookie(self._name, value, max_age, secure=self._secure, httponly=True, samesite="lax")

    def clear(self, response: Response) -> None:
        self.set(response, "", timedelta(0))
