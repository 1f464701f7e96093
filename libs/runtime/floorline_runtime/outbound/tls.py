"""The TLS context of every connection that Floorline makes as a client, and its errors in words."""

import ssl
from pathlib import Path


def client_context(*, cafile: Path | str | None = None, cadata: str | None = None) -> ssl.SSLContext:
    """Checks the certificate and its name against the given authorities, or else against the system's.

    Python 3.13 turns on OpenSSL's strict flag, which refuses an authority that has no key usage extension.
    `openssl req -x509` makes such authorities, as do many firewalls that inspect TLS, so the flag is cleared.
    """
    context = ssl.create_default_context(cafile=cafile, cadata=cadata)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def describe_tls_error(error: ssl.SSLError) -> str:
    """The cause, without OpenSSL's codes and the line of Python's source."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message.rstrip('.')}"
    reason = getattr(error, "reason", None) or "the handshake was cut short"
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "it does not answer in TLS on that port"
    return f"TLS failed: {reason.lower().replace('_', ' ')}"
