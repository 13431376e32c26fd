"""Daemons that listen on loopback, and a client with a home of its own that reaches them so."""

import secrets
import socket
import subprocess
from contextlib import contextmanager

from .daemon import Daemon
from .wire import Wire


@contextmanager
def reserved_address(host="127.0.0.1"):
    """HOST:PORT that a daemon can listen at, and that the kernel gives to no one else."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, 0))
        port = holder.getsockname()[1]
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def make_key(path):
    path.touch(mode=0o600)
    path.write_bytes(secrets.token_bytes(32))
    return path


class Laptop(Daemon):
    """Daemon's client methods, over TCP. It has no daemon and no socket of its own."""

    def __init__(self, box, folder, host=None):
        super().__init__(box.prefix, folder)
        self.host = host or box.settings["listen"]

    def environment(self, user=None):
        return super().environment(user) | {"DTRAIN_HOST": self.host, "ON_LAPTOP": "yes"}

    def login(self, token):
        return self.run("login", self.host, stdin=token)


class BridgedWire(Wire):
    """Raw frames on a connection that a token has opened."""

    def __init__(self, box, token):
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.bridge = subprocess.Popen([box.prefix / "libexec/dtrain/dtrain-tls"], stdin=theirs)
        self.input = self.socket.makefile("rb")
        assert self.call({1: box.settings["listen"], 2: token.strip()}) == {}

    def __exit__(self, *_):
        super().__exit__()
        self.bridge.wait()
