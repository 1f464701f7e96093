"""What lies between a plant and its ERP: a private certificate authority, a proxy and an old TLS server."""

import ctypes
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace

from floorline_cli.stack.process import ChildProcess, free_port, is_listening


def private_ca(folder):
    """An authority made by plain `openssl req -x509`, and its certificate for erp.test and 127.0.0.1."""
    new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for arguments in (
        f"{new_key} -subj /CN=Plant -keyout ca.key -out ca.pem",
        f"{new_key} -subj /CN=erp.test -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:erp.test,IP:127.0.0.1",
    ):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)
    return SimpleNamespace(ca=folder / "ca.pem", certificate=folder / "server.pem", key=folder / "server.key")


@asynccontextmanager
async def tinyproxy(folder):
    """Tinyproxy, which asks for a password and passes on nothing but calls to 127.0.0.1."""
    port = free_port()
    (folder / "hosts").write_text("^127\\.0\\.0\\.1$\n")
    (folder / "tinyproxy.conf").write_text(
        f"Listen 127.0.0.1\nPort {port}\nTimeout 60\nLogLevel Connect\nBasicAuth plant gate-word\n"
        f'Filter "{folder / "hosts"}"\nFilterDefaultDeny Yes\n'
    )
    argv = ["tinyproxy", "-d", "-c", str(folder / "tinyproxy.conf")]
    child = ChildProcess("tinyproxy", argv, {}, folder / "tinyproxy.log")
    await child.start()
    try:
        await child.ready(lambda: is_listening(port))
        yield SimpleNamespace(url=f"http://plant:gate-word@127.0.0.1:{port}", log=child.log)
    finally:
        await child.kill()


_SERVER, _CERTIFICATE, _PEM = 1, 1, 1  # GnuTLS's constants
_LEGACY = b"NORMAL:-VERS-ALL:+VERS-TLS1.2:%DISABLE_SAFE_RENEGOTIATION"
_RECORD_BYTES = 16384


@contextmanager
def legacy_tls_server(files, behind):
    """Yields the port of a TLS 1.2 server without secure renegotiation, in front of the port `behind`.

    OpenSSL cannot be such a server. GnuTLS can, but its own program cannot be bound to loopback alone.
    """
    gnutls, credentials = ctypes.CDLL("libgnutls.so.30"), ctypes.c_void_p()
    gnutls.gnutls_certificate_allocate_credentials(ctypes.byref(credentials))
    assert not gnutls.gnutls_certificate_set_x509_key_file(
        credentials, bytes(files.certificate), bytes(files.key), _PEM
    )

    def serve(client, *_):
        session = ctypes.c_void_p()
        gnutls.gnutls_init(ctypes.byref(session), _SERVER)
        assert not gnutls.gnutls_priority_set_direct(session, _LEGACY, None)
        gnutls.gnutls_credentials_set(session, _CERTIFICATE, credentials)
        gnutls.gnutls_transport_set_int2(session, client.fileno(), client.fileno())
        if not gnutls.gnutls_handshake(session):
            with socket.create_connection(("127.0.0.1", behind)) as upstream:
                _relay(gnutls, session, client, upstream)
        gnutls.gnutls_deinit(session)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _relay(gnutls, session, client, upstream):
    buffer = ctypes.create_string_buffer(_RECORD_BYTES)
    while True:
        if client in select.select([client, upstream], [], [])[0]:
            if (size := gnutls.gnutls_record_recv(session, buffer, ctypes.c_size_t(_RECORD_BYTES))) <= 0:
                return
            upstream.sendall(buffer.raw[:size])
        elif data := upstream.recv(_RECORD_BYTES):
            gnutls.gnutls_record_send(session, data, ctypes.c_size_t(len(data)))
        else:
            return
