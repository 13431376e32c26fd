"""File systems that a test mounts for itself, and removes: a small disk, and a network home."""

import errno
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from .waiting import eventually


def is_mounted(path):
    """Without touching the path, which may hang or be closed to us."""
    return f" {path} " in Path("/proc/self/mounts").read_text()


def unmount(path):
    subprocess.run(["umount", "--lazy", "--no-canonicalize", path], check=True)


class Disk:
    def __init__(self, path):
        self.path = path
        self.ballast = path / "ballast"

    def fill(self, but=0):
        with self.ballast.open("ab", buffering=0) as ballast, pytest.raises(OSError) as failure:
            while True:
                ballast.write(bytes(1 << 20))
        assert failure.value.errno == errno.ENOSPC
        os.truncate(self.ballast, self.ballast.stat().st_size - but)

    def free(self):
        self.ballast.unlink(missing_ok=True)


@contextmanager
def small_disk(path, size="32m"):
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "dtrain-test", path]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("needs to mount a tmpfs")
    try:
        yield Disk(path)
    finally:
        unmount(path)


class NetworkHome:
    """`path` lets in its owner and nobody else, not even root. Tests look at it in `export`."""

    def __init__(self, path, export, server):
        self.path = path
        self.export = export
        self.server = server

    @contextmanager
    def hung(self):
        """Whoever touches it meanwhile waits, as for an NFS server that has gone."""
        self.server.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.server.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.server.send_signal(signal.SIGCONT)


@contextmanager
def network_home(folder, user):
    """A FUSE mount without allow_other belongs to the real user id of whoever made it."""
    if not shutil.which("bindfs") or not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs bindfs and /dev/fuse")
    path, export = folder / "home", folder / "export"
    for each in (path, export):
        each.mkdir(mode=0o700)
        os.chown(each, user.uid, user.gid)

    identity = ["setpriv", f"--ruid={user.uid}", f"--rgid={user.gid}", "--clear-groups"]
    options = ["-f", "--no-allow-other", f"--force-user={user.uid}", f"--force-group={user.gid}"]
    uncached = ["-o", "attr_timeout=0,entry_timeout=0"]
    with subprocess.Popen([*identity, "bindfs", *options, *uncached, export, path]) as server:
        try:
            eventually(lambda: is_mounted(path) or server.poll() is not None, "the mount")
            if server.poll() is not None:
                pytest.skip("cannot mount with FUSE here")
            yield NetworkHome(path, export, server)
        finally:
            server.kill()
            if is_mounted(path):
                unmount(path)
