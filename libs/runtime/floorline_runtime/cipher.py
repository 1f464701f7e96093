"""Authenticated encryption (AES-256-GCM) under one key."""

import hmac
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


def secret_version(sealed: bytes) -> bytes:
    """The nonce, which changes when a secret is saved but not when it is re-encrypted. For entity tags."""
    return sealed[1 : 1 + _NONCE_BYTES]


class Cipher:
    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._aes = AESGCM(self.derive("vault"))
        #: Identifies the key without revealing it.
        self.key_check = self.derive("key check")

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")

    def seal(self, secret: str) -> bytes:
        return self._encrypt(os.urandom(_NONCE_BYTES), secret)

    def open(self, sealed: bytes) -> str:
        return self._aes.decrypt(secret_version(sealed), sealed[1 + _NONCE_BYTES :], sealed[:1]).decode()

    def reseal(self, sealed: bytes, former: "Cipher") -> bytes:
        """Keeps the nonce. That is safe, since under each key it only ever encrypts this one text."""
        return self._encrypt(secret_version(sealed), former.open(sealed))

    def _encrypt(self, nonce: bytes, secret: str) -> bytes:
        return _FORMAT + nonce + self._aes.encrypt(nonce, secret.encode(), _FORMAT)
