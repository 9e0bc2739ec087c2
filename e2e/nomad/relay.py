"""The server says hello, and the client answers with what server.virtual.consul says."""

import socket
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# A task with no image has the host's resolv.conf, so it asks where Nomad's would point.
RESOLVER = ("10.77.0.1", 53)
QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\6server\7virtual\6consul\0\0\1\0\1"


def call_server() -> bytes:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as resolver:
        resolver.settimeout(2)
        resolver.sendto(QUERY, RESOLVER)
        reply = resolver.recv(512)
    if reply[6:8] != b"\0\1":
        raise OSError("the name has no address")
    connection = HTTPConnection(socket.inet_ntoa(reply[-4:]), timeout=2)
    connection.request("GET", "/")
    return connection.getresponse().read()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            body = call_server() if sys.argv[1] == "client" else b"hello\n"
        except OSError:
            body = b""
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("", 8080), Handler).serve_forever()
