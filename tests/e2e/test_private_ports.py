"""Each job's own copy of the ports that scripts hard-code, in networks that the tests make."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from harness import ROOT, alive, eventually

PORT = 23455
HERE, THERE = "198.51.100.1", "198.51.100.2"
HERE6, THERE6 = "2001:db8::1", "2001:db8::2"
LOCAL = ["127.0.0.1", "127.0.0.2", "0.0.0.0", HERE, "::1", "::", HERE6]
LOCAL += ["::ffff:127.0.0.1", f"::ffff:{HERE}"]
PORTS = ROOT / "tests/e2e/scripts/ports.py"

# Pythons with other releases of PyTorch can be named in DTRAIN_TORCH_PYTHONS, between colons.
TORCH_PYTHONS = [sys.executable] if find_spec("torch") else []
TORCH_PYTHONS += filter(None, os.environ.get("DTRAIN_TORCH_PYTHONS", "").split(":"))

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip") or not os.path.exists("/proc/net/if_inet6"),
    reason="needs root, ip and IPv6, to make networks",
)
KERNEL = tuple(int(part) for part in platform.release().split(".")[:2])
needs_reuse = pytest.mark.skipif(KERNEL < (6, 1), reason="BPF sets SO_REUSEADDR from Linux 6.1")


@contextmanager
def running(*command):
    """Run a command until the block ends, which begins once it has printed a line."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout.readline():
                pytest.skip(f"{command[0]} does not work here")
            yield process
        finally:
            process.kill()


class Host:
    """A network namespace, which lasts as long as the process that holds it."""

    def __init__(self, holder):
        self.pid = holder.pid
        self.enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def ip(self, *lines):
        text = "".join(f"{line}\n" for line in lines)
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=text, text=True, check=True)

    def serve(self, port, word):
        return running(*self.enter, sys.executable, PORTS, "serve", port, word)


@pytest.fixture
def hosts():
    """This box and another, with a cable between them."""
    holder = ("unshare", "--net", "sh", "-c", "echo; exec sleep infinity")
    with running(*holder) as first, running(*holder) as second:
        here, there = Host(first), Host(second)
        here.ip(f"link add cable type veth peer name cable netns {there.pid}")
        for host, ipv4, ipv6 in ((here, HERE, HERE6), (there, THERE, THERE6)):
            host.ip(
                f"address add {ipv4}/24 dev cable",
                f"address add {ipv6}/64 dev cable nodad",
                "link set lo up",
                "link set cable up",
            )
        yield here, there


@pytest.fixture
def start(hosts, make_daemon):
    def start_here(**settings):
        daemon = make_daemon(start=False, virtual_gpus=4, **settings)
        plain = daemon.command
        daemon.command = lambda: hosts[0].enter + plain()
        shutil.copytree(PORTS.parent, daemon.work, dirs_exist_ok=True)
        checks = {c["name"]: c for c in json.loads(daemon.start().run("doctor", "--json").stdout)}
        if not settings and checks["private ports"]["health"] != "ok":
            pytest.skip(checks["private ports"]["detail"])
        return daemon

    return start_here


@pytest.fixture
def daemon(start):
    return start()


def spec(*words, listed=(PORT,)):
    command = ["python", "ports.py", *map(str, words)]
    return {"command": command, "gpus": 0, "private_ports": list(listed)}


def ask(daemon, *words, **options):
    return json.loads(daemon.finish(**spec(*words, **options)))


@needs_reuse
def test_every_local_address_leads_to_the_jobs_own_server(daemon, hosts):
    with hosts[0].serve(PORT, "box"):
        assert ask(daemon, "talk", PORT, "::", *LOCAL) == {host: [PORT] for host in LOCAL}
        assert ask(daemon, "talk", PORT, "0.0.0.0", HERE) == {HERE: [PORT]}


@needs_reuse
def test_a_job_does_not_reach_another_jobs_server(daemon):
    first = daemon.submit(**spec("serve", PORT, "first"))
    daemon.await_log(first, "listening")
    assert ask(daemon, "greet", PORT, *LOCAL) == dict.fromkeys(LOCAL, "refused")
    assert daemon.show(first).state == "running"


def test_the_same_port_on_another_host_stays_reachable(daemon, hosts):
    remote = [THERE, THERE6, f"::ffff:{THERE}"]
    with hosts[1].serve(PORT, "far"):
        assert ask(daemon, "greet", PORT, *remote) == {host: ["far", PORT] for host in remote}


@pytest.mark.parametrize("port", [29500, 29400, 12355, 23456])
def test_well_known_ports_are_private_without_being_listed(daemon, hosts, port):
    with hosts[0].serve(port, "box"):
        assert ask(daemon, "greet", port, "::1", listed=[]) == {"::1": "refused"}


def test_other_ports_are_the_boxs(daemon, hosts):
    with hosts[0].serve(8080, "box"):
        assert ask(daemon, "greet", 8080, *LOCAL) == {host: ["box", 8080] for host in LOCAL}


def test_udp_is_left_alone(daemon, hosts):
    job = daemon.submit(**spec("datagram", PORT))
    daemon.await_log(job, "listening")
    send = f"printf hello >/dev/udp/127.0.0.1/{PORT}"
    subprocess.run([*hosts[0].enter, "bash", "-c", send], check=True)
    daemon.await_log(job, '"hello"')


@needs_reuse
@pytest.mark.parametrize("port", [PORT, "{{master_port}}"])
def test_a_plain_bind_works_once(daemon, port):
    assert ask(daemon, "bind_twice", port) == "Address already in use"


@needs_reuse
def test_the_longest_list_of_ports_works(daemon):
    listed = range(29300, 29556)  # two well-known ones are among them
    assert ask(daemon, "talk", 29555, "::", HERE6, listed=listed) == {HERE6: [29555]}


@needs_reuse
def test_an_address_that_the_box_has_gained_is_local_for_the_next_job(daemon, hosts):
    gained = "198.51.100.3"
    assert ask(daemon, "talk", PORT, "::", HERE) == {HERE: [PORT]}
    hosts[0].ip(f"address add {gained}/24 dev cable")
    assert ask(daemon, "talk", PORT, "::", gained) == {gained: [PORT]}


def test_ports_stay_private_under_a_later_daemon_and_other_programs(daemon, hosts, gate):
    script = "echo ready; " + gate.then(f"exec python ports.py greet {PORT} ::1")
    job = daemon.submit(command=script, gpus=0, private_ports=[PORT])
    daemon.await_log(job, "ready")
    daemon.restart()
    with hosts[0].serve(PORT, "box"):
        assert ask(daemon, "greet", PORT, "::1", listed=[]) == {"::1": ["box", PORT]}
        gate.open()
        daemon.await_log(job, '{"::1": "refused"}')


def submit_and_crash_before_the_start(daemon, job_spec):
    cgroup = daemon.settings["cgroup"]
    (cgroup / "cgroup.freeze").write_text("1")
    try:
        job = daemon.submit(**job_spec)
        lists = "*/*/shim/cgroup.procs"
        shim = int(eventually(lambda: "".join(path.read_text() for path in cgroup.glob(lists))))
        daemon.kill()
        os.kill(shim, signal.SIGKILL)
        eventually(lambda: not alive(shim))
    finally:
        (cgroup / "cgroup.freeze").write_text("0")
    return job


@needs_reuse
def test_a_start_that_is_tried_again_has_private_ports(daemon):
    job = submit_and_crash_before_the_start(daemon, spec("talk", PORT, "::", HERE))
    assert daemon.start().wait(job).state == "succeeded"
    assert json.loads(daemon.logs(job)) == {HERE: [PORT]}


def test_a_start_that_can_no_longer_have_them_fails_and_says_so(daemon):
    job = submit_and_crash_before_the_start(daemon, spec("talk", PORT, "::", HERE))
    daemon.settings["cgroup"] = "none"
    shown = daemon.start().wait(job)
    assert shown.state == "failed"
    assert "promised private ports" in shown.reason


def test_only_the_daemon_keeps_the_tables_of_all_jobs_open(daemon):
    listing = daemon.finish(command=["sh", "-c", "ls -l /proc/$$/fd /proc/$PPID/fd"], gpus=0)
    assert "signalfd" in listing
    assert "bpf" not in listing


def test_switched_off_ports_are_the_boxs(start, hosts):
    with hosts[0].serve(PORT, "box"):
        assert ask(start(private_ports="off"), "greet", PORT, "::1") == {"::1": ["box", PORT]}


@pytest.mark.parametrize("python", TORCH_PYTHONS)
def test_two_pytorch_jobs_use_one_port_at_the_same_time(daemon, python):
    command = [python, "fixed_port.py"]
    jobs = [daemon.submit(command=command, gpus=2, launch="ranks") for _ in range(2)]
    for job in jobs:
        assert daemon.wait(job).state == "succeeded", daemon.logs(job)
        assert daemon.logs(job).count(f"sum {2 * job}\n") == 2
