"""Whatever happens to dtraind.service, a running job does not notice."""

import secrets
from contextlib import contextmanager

import pytest

CONFIG = "/etc/dtrain/dtraind.conf"

UPSETS = {
    "restart": "systemctl restart dtraind",
    "kill": "systemctl kill --kill-who main --signal KILL dtraind",
    "freeze": "systemctl kill --kill-who main --signal STOP dtraind",
    "upgrade": "dpkg -i /opt/newer.deb",
}


def await_new_daemon(box, old_pid):
    box.await_true(f"[ $(systemctl show --value -p MainPID dtraind) != {old_pid} ]")
    box.await_true("systemctl is-active dtraind")


@contextmanager
def undisturbed_job(box):
    """Runs a job with a limit, which proves that controllers are on, across the block."""
    gate = f"/tmp/{secrets.token_hex(4)}"
    limit = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max"
    command = f"{limit}; until [ -e {gate} ]; do sleep 0.5; done; {limit}"
    job = box.submit("ada", command=command, memory="64M")
    box.await_log(job, str(64 << 20))
    keeper = box.property("dtrain-jobs", "MainPID")
    yield
    assert box.show(job).state == "running"
    box.output(f"touch {gate}")
    ended = box.wait(job)
    assert (ended.state, ended.attempts) == ("succeeded", 1), ended.reason
    assert box.logs(job).split() == [str(64 << 20)] * 2
    assert box.property("dtrain-jobs", "MainPID") == keeper


@pytest.mark.parametrize("upset", UPSETS)
def test_a_job_outlives_the_daemon(box, upset):
    with undisturbed_job(box):
        old = box.property("dtraind", "MainPID")
        box.output(UPSETS[upset])
        await_new_daemon(box, old)
    if upset == "freeze":
        assert "Watchdog timeout" in box.output("journalctl --unit dtraind")


def test_reload_applies_a_good_file_and_refuses_a_bad_one(box):
    daemon = box.property("dtraind", "MainPID")
    line = box.output(
        f"cp {CONFIG} /tmp/saved; echo 'job_open_files = 4321' >>{CONFIG}; wc -l <{CONFIG}"
    )
    try:
        with undisturbed_job(box):
            box.output("systemctl reload dtraind")
            assert box.finish("bob", command="ulimit -n") == "4321"

            box.output(f"sed -i 's/= 4321/= many/' {CONFIG}")
            assert not box.holds("systemctl reload dtraind")
            box.await_true(f"journalctl --unit dtraind | grep {CONFIG}:{line}:")
            assert box.finish("bob", command="ulimit -n") == "4321"
        assert box.property("dtraind", "MainPID") == daemon
    finally:
        box.output(f"cp /tmp/saved {CONFIG}; systemctl reload dtraind")


def test_a_killed_keeper_comes_back_and_its_jobs_are_lost(box):
    job = box.submit("ada", command="echo on; sleep 1000", memory="64M")
    box.await_log(job, "on")
    old = box.property("dtraind", "MainPID")
    box.output("systemctl kill --kill-who main --signal KILL dtrain-jobs")
    await_new_daemon(box, old)
    assert box.wait(job).state == "lost"
    assert box.finish("ada", command="echo again", memory="64M") == "again"
