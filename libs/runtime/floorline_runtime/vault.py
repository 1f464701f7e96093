"""Encrypts the secrets that we must be able to read back, such as a Plex password."""

import hmac
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._secret_key = secret_key.encode()
        self._cipher = AESGCM(self.key_for("vault"))

    def key_for(self, purpose: str) -> bytes:
        """Derives a separate key from FLOORLINE_SECRET_KEY for each purpose."""
        return hmac.digest(self._secret_key, purpose.encode(), "sha256")

    def seal(self, secret: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, secret.encode(), _FORMAT)

    def open(self, sealed: bytes) -> str:
        marked, nonce, body = sealed[:1], sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
        return self._cipher.decrypt(nonce, body, marked).decode()
