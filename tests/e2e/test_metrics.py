"""Metrics for Prometheus, from the command and in the file."""

import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import eventually

PROMTOOL = shutil.which("promtool")


def samples(text):
    lines = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    found = {name.removeprefix("dtrain_"): float(value) for name, _, value in lines}
    assert len(found) == len(lines), "a series is there twice"
    return found


def with_past_users(daemon, names):
    """Each has had a second of GPU time."""
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "dtrain.db")) as database, database:
        for uid, name in enumerate(names, 70000):
            database.execute("INSERT INTO shares VALUES (?, ?, 0, 0)", (uid, name))
            database.execute("INSERT INTO usage VALUES (?, 1, 1000000, 0, 0)", (uid,))
    return daemon.start()


def test_metrics_count_gpus_waits_and_outcomes(daemon, gate):
    daemon.wait(daemon.submit(command="exit 1"))
    running = daemon.submit(command=gate.then(), gpus=3, name="private")
    daemon.submit(command="true", gpus=2)
    daemon.submit(command="true", after=running)
    daemon.await_state(running, "running")
    user = daemon.show(running).user

    text = daemon.output("metrics")
    found = samples(text)
    expected = {
        'gpus{state="allocated"}': 3,
        'gpus{state="free"}': 1,
        'jobs{state="running"}': 1,
        'jobs{state="queued"}': 2,
        'jobs_waiting{reason="gpus"}': 1,
        'jobs_waiting{reason="dependency"}': 1,
        'jobs_ended_total{state="failed"}': 1,
        'jobs_ended_total{state="succeeded"}': 0,
        'job_wait_seconds_bucket{le="3600"}': 2,
        "job_wait_seconds_count": 2,
        f'user_gpus{{user="{user}"}}': 3,
    }
    assert {name: found[name] for name in expected} == expected
    assert found[f'user_gpu_seconds_total{{user="{user}"}}'] > 0
    assert found["longest_wait_seconds"] > 0
    assert "private" not in text


def test_users_are_escaped_and_bounded(daemon):
    names = ['LAB\\o"b', "twin", "twin", *(f"user{n}" for n in range(600))]
    found = samples(with_past_users(daemon, names).output("metrics"))
    times = {name: value for name, value in found.items() if name.startswith("user_gpu_seconds")}
    assert times['user_gpu_seconds_total{user="LAB\\\\o\\"b"}'] == 1
    assert times['user_gpu_seconds_total{user="twin"}'] == 2
    assert (len(times), sum(times.values())) == (501, len(names))


@pytest.mark.skipif(not PROMTOOL, reason="needs promtool")
def test_promtool_accepts_them(daemon):
    with_past_users(daemon, ['LAB\\o"b\n']).finish(command="true")
    check = [PROMTOOL, "check", "metrics"]
    result = subprocess.run(
        check, input=daemon.output("metrics"), capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_file_is_kept_once_it_is_set_and_can_be_written(daemon, folder):
    path = folder / "textfiles/dtrain.prom"
    daemon.settings.update(metrics_file=path, metrics_interval="100ms")
    daemon.command()
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: f"cannot write the metrics_file {path}" in daemon.log())

    daemon.finish(command="true")
    path.parent.mkdir()
    eventually(path.exists)
    assert path.stat().st_mode & 0o777 == 0o644
    daemon.finish(command="true")
    eventually(lambda: samples(path.read_text())['jobs_ended_total{state="succeeded"}'] == 2)
    assert daemon.log().count("cannot write the metrics_file") == 1
