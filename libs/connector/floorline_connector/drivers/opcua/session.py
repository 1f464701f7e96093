"""Sets up an OPC UA client: where it dials, its encryption, and whether it trusts the server."""

import asyncio
import logging
from collections.abc import Sequence

from asyncua import Client, ua
from asyncua.crypto import security_policies
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from floorline_connector.drivers.base import DriverOptions, ServerCertificate, SourceError
from floorline_connector.drivers.certificates import APPLICATION_NAME, APPLICATION_URI, client_certificate
from floorline_contracts.source import Source

# It logs a traceback for each failure, which the driver reports in one sentence.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

#: In order of preference. The older ones rest on SHA-1, and the standard has withdrawn them.
_POLICIES = (
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
#: A PLC's processor can take seconds over the RSA operations that open a session.
SETUP_TIMEOUT_SEC = 15


class PinnedClient(Client):
    """Dials only the IP address that the guard checked, whatever endpoints the server advertises."""

    def __init__(self, source: Source, ip: str) -> None:
        # Each poll tests the connection, so the library's own probe is all but switched off.
        super().__init__(source.url, max(source.timeout_sec, SETUP_TIMEOUT_SEC), watchdog_intervall=3600)
        self.ip, self._port = ip, source.endpoint.port
        self.name = self.description = APPLICATION_NAME
        self.application_uri = self.product_uri = APPLICATION_URI
        # A PLC has few sessions, and one that a killed connector leaves is taken until it times out.
        self.session_timeout = int(1000 * (30 + 2 * source.poll_sec))

    async def connect_socket(self) -> None:
        await self.uaclient.connect_socket(self.ip, self._port)


async def configure_security(
    client: Client, endpoints: Sequence[ua.EndpointDescription], source: Source, options: DriverOptions
) -> None:
    """Raises SourceError before any password is sent, unless the server offers what the source asks for."""
    if source.security == "none":
        if all(each.SecurityMode != ua.MessageSecurityMode.None_ for each in endpoints):
            raise SourceError(
                "security", f'{source.endpoint} allows only secured connections. Remove "security": "none".'
            )
    else:
        await _encrypt(client, endpoints, source, options)
    if source.user:
        client.set_user(source.user)
        client.set_password(options.password or "")


async def _encrypt(
    client: Client, endpoints: Sequence[ua.EndpointDescription], source: Source, options: DriverOptions
) -> None:
    offers = [
        (policy, endpoint)
        for policy in _POLICIES
        for endpoint in endpoints
        if endpoint.SecurityPolicyUri == policy.URI
        and endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
    ]
    if not offers:
        raise SourceError(
            "security",
            f"{source.endpoint} offers no current encryption. Enable Basic256Sha256 with Sign & Encrypt"
            ' in the server, or say "security": "none" to go without.',
        )
    policy, endpoint = offers[0]
    certificate = x509.load_der_x509_certificate(_first_of_chain(endpoint.ServerCertificate or b""))
    server = ServerCertificate(
        certificate.subject.rfc4514_string(), certificate.fingerprint(hashes.SHA256()).hex()
    )
    if server.fingerprint not in options.trusted_fingerprints:
        raise SourceError(
            "untrusted-certificate",
            f"The certificate of {source.endpoint} is not trusted: {server.subject}, with the SHA-256"
            f" fingerprint {server.fingerprint}. If that is the PLC's, an admin can trust it in Setup.",
            server,
        )
    if options.certificate_folder is None:
        raise SourceError("security", "The connector has no folder for its own OPC UA certificate.")
    try:
        own = await asyncio.to_thread(client_certificate, options.certificate_folder)
        await client.set_security(
            policy,
            own.certificate,
            own.private_key,
            server_certificate=certificate.public_bytes(serialization.Encoding.DER),
        )
    except (OSError, ValueError) as error:
        raise SourceError(
            "security", f"The connector cannot use its certificate in {options.certificate_folder}: {error}."
        ) from None


def _first_of_chain(der: bytes) -> bytes:
    """A server may append its issuers' certificates. Bytes 2 and 3 hold the length of the first."""
    return der[: 4 + int.from_bytes(der[2:4])]
