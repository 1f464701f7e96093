"""Explains OPC UA status codes: of a session, of a value and of a write."""

from asyncua import ua

from floorline_connector.drivers.base import SourceError, WriteOutcome, WriteRefused, WriteUnknown, Written
from floorline_connector.readings import TagFailure
from floorline_contracts.source import Source

_NOT_FOUND = ("BadNodeIdUnknown", "BadNodeIdInvalid")
_NOT_ALLOWED = ("BadUserAccessDenied", "BadNotReadable", "BadNotWritable", "BadSecurityModeInsufficient")
#: After any other bad status, such as a time-out behind the server, a write may have been carried out.
_NOT_WRITTEN = (*_NOT_FOUND, *_NOT_ALLOWED, "BadTypeMismatch", "BadOutOfRange", "BadWriteNotSupported")
_SIGN_IN_REFUSED = ("BadUserAccessDenied", "BadIdentityTokenInvalid", "BadIdentityTokenRejected")


def status_name(code: int) -> str:
    """The low 16 bits are flags, which the name does not depend on."""
    return str(ua.StatusCode(ua.UInt32(code & 0xFFFF0000)).name)


def certificate_refused(source: Source, evidence: str) -> SourceError:
    return SourceError(
        "security",
        f"{source.endpoint} seems to have refused the connector's certificate ({evidence})."
        " Add it to the server's trusted clients, and check the server's clock.",
    )


def session_failure(source: Source, code: int) -> SourceError:
    name, server = status_name(code), source.endpoint
    if name in _SIGN_IN_REFUSED and source.user:
        return SourceError("denied", f'{server} refused the user "{source.user}" or its password ({name}).')
    if name in _SIGN_IN_REFUSED:
        return SourceError("denied", f"{server} needs a user and a password ({name}).")
    if name == "BadSecurityChecksFailed" or name.startswith("BadCertificate"):
        return certificate_refused(source, name)
    if name == "BadTooManySessions":
        return SourceError("unreachable", f"{server} has no session to spare ({name}). Close another client.")
    return SourceError("disconnected", f"{server} refused or ended the OPC UA session ({name}).")


def value_failure(address: str, code: int) -> TagFailure:
    name = status_name(code)
    if name in _NOT_FOUND:
        return TagFailure(
            "not-found", f"The server has no node {address} ({name}). Check the namespace, and the case."
        )
    if name in _NOT_ALLOWED:
        return TagFailure("denied", f"The server does not let this user read {address} ({name}).")
    if name == "BadAttributeIdInvalid":
        return TagFailure("wrong-type", f"{address} is a folder or an object, not a variable ({name}).")
    return TagFailure("bad-quality", f"The server does not vouch for the value of {address} ({name}).")


def write_outcome(address: str, code: int) -> WriteOutcome:
    name = status_name(code)
    if name == "Good":
        return Written()
    cause = f"The server answered the write to {address} with {name}."
    return WriteRefused(cause) if name in _NOT_WRITTEN else WriteUnknown(cause)
