"""Builds a webhook's TLS context from its private certificate authority and client certificate."""

import functools
import secrets
import ssl
import tempfile

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from floorline_runtime.outbound.tls import client_context


class BadPem(Exception):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


@functools.lru_cache(maxsize=256)
def context_for(ca: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext:
    """The TLS context. It is cached, because connections are reused only with the same context object."""
    context = client_context(cadata=_certificates("ca", ca).decode() if ca else None)
    if certificate and key:
        # OpenSSL reads a key only from a file, so it goes there under a passphrase that is never stored.
        passphrase = secrets.token_hex(32).encode()
        with tempfile.NamedTemporaryFile() as file:
            file.write(_certificates("certificate", certificate) + _encrypted(key, passphrase))
            file.flush()
            try:
                context.load_cert_chain(file.name, password=passphrase)
            except ssl.SSLError as error:
                raise BadPem("key", f"does not go with the certificate ({error.reason})") from None
    return context


def _certificates(field: str, pem: str) -> bytes:
    try:
        return b"".join(
            one.public_bytes(Encoding.PEM) for one in x509.load_pem_x509_certificates(pem.encode())
        )
    except ValueError:
        raise BadPem(field, "must be PEM text, from -----BEGIN CERTIFICATE----- to its END line") from None


def _encrypted(pem: str, passphrase: bytes) -> bytes:
    try:
        key = serialization.load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadPem("key", "must be a private key in PEM text, with no passphrase") from None
    encryption = serialization.BestAvailableEncryption(passphrase)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
