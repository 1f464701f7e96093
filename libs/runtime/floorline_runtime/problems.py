"""The errors that a caller is told about. http/errors.py turns them into RFC 9457 problem JSON."""

from typing import ClassVar


class Problem(Exception):
    """`detail` names the cause and what to do next. `field` is the place in the request, if it has one."""

    status: ClassVar[int]
    code: str

    def __init__(self, detail: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.field = field


class Malformed(Problem):
    status = 400
    code = "malformed"


class Unauthenticated(Problem):
    status = 401
    code = "unauthenticated"


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class NotFound(Problem):
    status = 404
    code = "not-found"


class Conflict(Problem):
    status = 409
    code = "conflict"


class PreconditionFailed(Problem):
    status = 412
    code = "version-conflict"


class TooLarge(Problem):
    status = 413
    code = "too-large"


class Invalid(Problem):
    status = 422
    code = "invalid"


class HeadersTooLarge(Problem):
    status = 431
    code = "headers-too-large"


class Unavailable(Problem):
    status = 503
    code = "unavailable"
