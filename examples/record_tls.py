"""Record both directions of a TLS connection held in memory. Run by make_examples.sh."""

import contextlib
import ssl
import sys
from pathlib import Path


def main(certificate: Path, key: Path, folder: Path) -> None:
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(certificate, key)
    client_context = ssl.create_default_context(cafile=certificate)
    client_in, client_out, server_in, server_out = (ssl.MemoryBIO() for _ in range(4))
    client = client_context.wrap_bio(client_in, client_out, server_hostname="example.org")
    server = server_context.wrap_bio(server_in, server_out, server_side=True)
    sides = {"client": (client, client_out, server_in), "server": (server, server_out, client_in)}
    sent = dict.fromkeys(sides, b"")
    for _ in range(3):
        for name, (end, outgoing, peer) in sides.items():
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
                end.write(b"hello")
            flight = outgoing.read()
            sent[name] += flight
            peer.write(flight)
    for name, data in sent.items():
        (folder / f"{name}.tls").write_bytes(data)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
