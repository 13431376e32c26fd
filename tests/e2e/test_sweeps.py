"""Sweeps, and the commands that steer waiting jobs, as the client offers them."""

import json
import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import eventually
from harness.daemon import parse_json


def submit_sweep(daemon, **spec):
    result = daemon.try_submit(**spec)
    assert result.returncode == 0, result.stderr
    return [int(line) for line in result.stdout.splitlines()]


def test_each_combination_is_a_job_and_numbers_keep_their_spelling(daemon):
    text = """{"command": "echo {{lr}} $DTRAIN_SEED $LR", "name": "lr-{{lr}}",
               "env": {"LR": "{{lr}}"}, "sweep": {"lr": [1e-4, 0.10], "seed": [1, 2]}}"""
    result = daemon.run("-", "--wait", stdin=text)
    assert (result.returncode, result.stdout) == (0, "1\n2\n3\n4\n")
    assert result.stderr.splitlines()[-1] == "sweep 1-4: 4 succeeded"
    logs = [daemon.logs(job) for job in range(1, 5)]
    assert logs == ["1e-4 1 1e-4\n", "1e-4 2 1e-4\n", "0.10 1 0.10\n", "0.10 2 0.10\n"]
    third = daemon.show(3)
    assert (third.name, third.sweep.id, third.sweep.size) == ("lr-0.10", 1, 4)
    assert vars(third.sweep.point) == {"lr": "0.10", "seed": "1"}


def test_values_stay_text_in_a_shell_and_are_followed_in_turn(daemon):
    values = ["a  b", "$(touch x); 'q'"]
    spec = {"command": "echo {{a.b}}", "sweep": [{"a.b": value} for value in values]}
    assert daemon.output("-", "-f", stdin=json.dumps(spec)).splitlines() == ["1", "2", *values]


def test_a_swept_script_name_is_not_looked_for_as_it_stands(daemon):
    (daemon.work / "a.py").write_text("print('from a')")
    assert "from a" in daemon.output("run", "-f", "--sweep", "s=a", "--", "python", "{{s}}.py")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"sweep": {"lr": [1], "bs": [1]}}, '"bs" in "sweep" is not used'),
        ({"sweep": {"lr": [1], "rank": [1]}}, "dtrain's own placeholder"),
        ({"sweep": {"lr": []}}, "empty list"),
        ({"sweep": []}, "is empty"),
        ({"sweep": [{"lr": 1}, {"bs": 1}]}, "point 2"),
        ({"sweep": {"lr": list(range(400)), "seed": list(range(400))}}, "more than 100,000"),
        ({"sweep": {"LR": [1]}}, "did you mean {{LR}}?"),
        ({"sweep": {"lr": [1], "seed": ["x"]}}, "whole numbers"),
        ({"sweep": {"lr": [[1]]}}, "strings, numbers"),
        ({"sweep": {"lr": ["x" * 200]}, "name": "{{lr}}"}, "the limit is 128"),
        ({"max_parallel": 2}, 'add "sweep"'),
        ({"env": {"A": "{{after_run_dir}}"}}, 'add "after"'),
    ],
)
def test_a_bad_sweep_is_refused_with_the_cause(daemon, keys, cause):
    result = daemon.try_submit(command="echo {{lr}}", **keys)
    assert result.returncode == 2
    assert cause in result.stderr
    assert daemon.ls() == []


def test_a_sweep_is_one_line_in_ls_and_is_steered_as_one(daemon, gate):
    daemon.submit(command=gate.then(), gpus=4)
    assert submit_sweep(daemon, command="true", sweep={"seed": [5, 6, 7]}) == [2, 3, 4]
    assert re.match(r"2-4 .* queued .*\[3 queued\]", daemon.output("ls").splitlines()[-1])
    assert re.findall(r"seed=\d", daemon.output("ls", "--sweep", 3)) == [
        f"seed={seed}" for seed in (5, 6, 7)
    ]
    assert daemon.run("hold", "--sweep", 3).stderr == "sweep 2-4: 3 held\n"
    daemon.output("update", "--sweep", 2, "--priority", -2)
    daemon.output("release", "--sweep", 4)
    assert [(job.state, job.priority) for job in daemon.ls()[1:]] == [("queued", -2)] * 3
    assert "has not ended" in daemon.run("rm", "--sweep", 2).stderr
    daemon.output("cancel", "--sweep", 2)
    assert daemon.run("wait", "--sweep", 2).returncode == 1
    daemon.output("rm", 2)
    daemon.output("rm", "--sweep", 3)
    assert [job.id for job in daemon.ls()] == [1]
    assert "not part of a sweep" in daemon.run("wait", "--sweep", 1).stderr


def test_the_memory_of_a_long_queue_is_given_back(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    if b"__asan_init" in (process / "exe").read_bytes():
        pytest.skip("ASan keeps what is freed")

    def kibibytes():
        return int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])

    daemon.output("drain")
    before = kibibytes()
    submit_sweep(daemon, command="echo {{n}}", sweep={"n": list(range(10_000))})
    growth = kibibytes() - before
    daemon.output("cancel", "--sweep", 1)
    eventually(lambda: kibibytes() - before < growth / 3, "the daemon to shrink")


def test_a_sweep_or_its_failures_are_rerun_under_the_same_names(daemon):
    command = "test -e mended || exit $(({{x}} * {{seed}}))"
    submit_sweep(daemon, command=command, name="x{{x}}", sweep={"x": [0, 3], "seed": [1, 2]})
    waited = daemon.run("wait", "--sweep", 1)
    assert waited.returncode == 3
    assert "sweep 1-4: 2 failed, 2 succeeded" in waited.stderr
    (daemon.work / "mended").touch()
    again = parse_json(daemon.output("rerun", "--sweep", 1, "--failed", "--wait", "--json"))
    assert [(job.id, job.name, job.sweep.point.seed) for job in again] == [
        (5, "x3", "1"),
        (6, "x3", "2"),
    ]
    assert "nothing was queued" in daemon.run("rerun", "--sweep", 5, "--failed").stderr
    whole = json.loads(daemon.output("rerun", "--sweep", 2, "--dry-run"))
    assert (whole["name"], whole["sweep"]) == ("x{{x}}", {"x": ["0", "3"], "seed": ["1", "2"]})


def test_one_job_of_a_sweep_is_rerun_with_another_value(daemon):
    daemon.output("run", "-w", "--sweep", "lr=1,2", "--sweep", "seed=7", "echo {{lr}} {{seed}}")
    assert daemon.output("rerun", 2, "-f") == "3\n2 7\n"
    assert daemon.output("rerun", 2, "-f", "--set", "point.lr=9", "--seed", 8) == "4\n9 8\n"


def test_a_waiting_job_shows_its_place_and_start(daemon, gate):
    daemon.await_state(daemon.submit(command=gate.then(), gpus=4, time_limit="2h"), "running")
    assert "1st in line, should start in " in daemon.try_submit(command="true").stderr
    for command in (["ls"], ["show", 2], ["why", 2]):
        assert "1st in line, should start in " in daemon.output(*command)
    daemon.output("update", 1, "--time-limit", "none")
    assert daemon.show(1).time_limit is None
    daemon.output("update", 1, "--time-limit", "90m")
    assert daemon.show(1).time_limit == 5400
    assert daemon.run("update", 1).returncode == 2
    assert '"lift" takes' in daemon.run("update", 1, "--lift", "high").stderr


def test_usage_shows_who_has_the_gpus(daemon, gate):
    job = daemon.submit(command=gate.then(), gpus=3)
    daemon.await_state(job, "running")
    [usage] = parse_json(daemon.output("usage", "--json"))
    assert (usage.user, usage.gpus, usage.quota) == (daemon.show(job).user, 3, None)
    assert daemon.output("usage", "--days", 1).split()[-2:] == ["3", "-"]


def test_usage_adds_to_earlier_days_and_shows_those_asked_for(daemon):
    hour, today = 3600 * 10**6, int(time.time() // 86400)
    daemon.stop()
    totals = [(os.geteuid(), today - 100, 5 * hour), (os.geteuid(), today - 10, 7 * hour)]
    with closing(sqlite3.connect(daemon.state / "dtrain.db")) as database, database:
        database.executemany("INSERT INTO usage VALUES (?, ?, ?, 0, 0)", totals)
    daemon.start().finish(command="true", gpus=1)
    for days, hours in ((0, 7), (30, 2), (3, 0)):
        [usage] = parse_json(daemon.output("usage", "--json", "--days", days))
        assert hours <= usage.gpu_hours < hours + 0.1
