"""Fixtures of the system tests, which only scripts/test-system runs. They share one machine."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from machine import Machine

IMAGE = os.environ.get("DTRAIN_SYSTEM_IMAGE")
collect_ignore_glob = [] if IMAGE else ["test_*.py"]


def next_version(package, folder):
    """The same package under a later version."""
    tree, newer = folder / "tree", folder / "newer.deb"
    subprocess.run(["dpkg-deb", "--raw-extract", package, tree], check=True)
    subprocess.run(["sed", "-i", "/^Version:/s/$/+1/", tree / "DEBIAN/control"], check=True)
    subprocess.run(["dpkg-deb", "--root-owner-group", "--build", tree, newer], check=True)
    return newer


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """A booted machine with the users ada and bob, and /opt/dtrain.deb and /opt/newer.deb."""
    folder = tmp_path_factory.mktemp("machine")
    [package] = Path(os.environ["DTRAIN_BUILD"]).glob("deb/dtrain_*.deb")
    files = {
        "agent": Path(__file__).with_name("agent"),
        "dtrain.deb": package,
        "newer.deb": next_version(package, folder),
    }
    with closing(Machine(Path(IMAGE), files, folder)) as machine:
        machine.await_boot()
        machine.output("for user in ada bob; do useradd -m -s /bin/bash $user; done")
        yield machine


@pytest.fixture
def box(machine):
    """The machine with dtrain installed. Afterwards its journal is shown if the test failed."""
    since = machine.output("[ -e /usr/bin/dtraind ] || dpkg -i /opt/dtrain.deb >&2; date +%s")
    yield machine
    print(machine.output(f"journalctl --since @{since} --unit 'dtrain*' --lines 60"))


@pytest.fixture
def one_gpu(box):
    """Gives the box one virtual GPU, so that jobs have to queue."""
    config = "/etc/dtrain/dtraind.conf"
    box.output(f"echo 'virtual_gpus = 1' >>{config}; systemctl restart dtraind")
    yield
    box.output(f"sed -i '/^virtual_gpus/d' {config}; systemctl restart dtraind")


def pytest_unconfigure(config):
    if IMAGE:
        stats = config.pluginmanager.get_plugin("terminalreporter").stats
        passed, failed, errors = (len(stats.get(key, [])) for key in ("passed", "failed", "error"))
        print(f"{passed} passed, {failed + errors} failed")
