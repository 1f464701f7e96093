"""TLS to a broker that is dialled by IP address, while its certificate is checked against its name."""

import socket
import ssl
from typing import Any


class _NamedHostContext(ssl.SSLContext):
    host: str

    def wrap_socket(self, sock: socket.socket, *args: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.host
        return super().wrap_socket(sock, *args, **options)


def tls_context(host: str) -> ssl.SSLContext:
    """Blocks while it reads the system's certificate authorities."""
    context = _NamedHostContext(ssl.PROTOCOL_TLS_CLIENT)
    context.host = host
    context.load_default_certs()
    return context
