"""What surrounds an agent: a network of its own, and targets for its health checks."""

import contextlib
import ctypes
import fcntl
import http.server
import os
import signal
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
TARGET_PORT, REFUSING_PORT = 18080, 18081

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

interrupted = threading.Event()


def unshare(flags: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def isolate_process() -> None:
    """Leave the host's network. Must run before any thread starts."""
    uid, gid = os.geteuid(), os.getegid()
    try:
        unshare(CLONE_NEWNET)
    except PermissionError:
        unshare(CLONE_NEWUSER | CLONE_NEWNET)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")


def isolate_thread() -> None:
    """Give this thread, and all it starts, a new network that has only loopback."""
    unshare(CLONE_NEWNET)
    with socket.socket() as sock:
        fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextlib.contextmanager
def spawned(
    argv: list[str], home: Path, token: str = "", **streams: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a process in a group of its own, and end that group afterwards."""
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "TMPDIR": str(home)}
    if token:
        env["CONSUL_HTTP_TOKEN"] = token
    with subprocess.Popen(argv, cwd=home, env=env, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Target(http.server.BaseHTTPRequestHandler):
    """What HTTP and TCP health checks probe."""

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        echo = f"{self.command}|{self.headers.get('X-Probe', '')}|{sent}".encode()
        status = int(self.path[1:]) if self.path[1:].isdigit() else 404
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/200")
        self.send_header("Content-Length", str(len(echo)))
        self.end_headers()
        self.wfile.write(echo)

    do_POST = do_PUT = do_GET

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def check_targets() -> Iterator[None]:
    with (
        http.server.ThreadingHTTPServer((HOST, TARGET_PORT), Target) as server,
        socket.socket() as refusing,
    ):
        refusing.bind((HOST, REFUSING_PORT))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
