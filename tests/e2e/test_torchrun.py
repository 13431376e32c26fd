"""`dtrain-submit torchrun` stands in for torchrun."""

import json
import os
import signal
import subprocess
import sys

import pytest

from harness.tcp import Laptop, reserved_address

PROBE = """import json, os, sys
with open(f"{os.environ['SEEN']}-{os.environ['RANK']}", "w") as file:
    json.dump({"argv": sys.orig_argv, "env": dict(os.environ)}, file)
"""
SAY_RANK = ["--no-python", "sh", "-c", "echo rank $RANK"]


def job_file(daemon, line, **env):
    return json.loads(daemon.output("torchrun", "--dry-run", *line.split(), env=env))


def test_ranks_see_what_real_torchrun_shows_them(daemon):
    pytest.importorskip("torch")
    (daemon.work / "probe.py").write_text(PROBE)
    flags = ["--nproc_per_node=2", "--monitor_interval", "1", "--rdzv_id", "trial", "-r1", "-t1"]
    flags += ["--rdzv_backend=c10d", "--rdzv_endpoint=localhost:0", "--log_dir=logs"]
    line = [*flags, "-m", "probe", "--gpus", "a b", "", "--help"]
    env = {"PYTHON_EXEC": sys.executable, "PET_MAX_RESTARTS": "2"}
    outer = daemon.environment() | env | {"SEEN": "real"}
    real = [sys.executable, "-m", "torch.distributed.run", *line]
    subprocess.run(real, env=outer, cwd=daemon.work, check=True, timeout=120)
    daemon.output("torchrun", *line, env=env | {"SEEN": "ours"})

    free = {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_ERROR_FILE", "TORCHELASTIC_USE_AGENT_STORE"}
    for rank in range(2):
        theirs, ours = (
            json.loads((daemon.work / f"{who}-{rank}").read_text()) for who in ("real", "ours")
        )
        assert ours["argv"] == theirs["argv"]
        added = theirs["env"].keys() - outer.keys() - {"TORCHINDUCTOR_CACHE_DIR"}
        added = {name for name in added if not name.startswith("_")}
        assert {"RANK", "TORCHELASTIC_MAX_RESTARTS"} <= added <= ours["env"].keys()
        for name in added - free:
            assert ours["env"][name] == theirs["env"][name], name


def test_every_flag_of_real_torchrun_is_known(daemon):
    run = pytest.importorskip("torch.distributed.run")
    known = daemon.output("torchrun", "--help").replace(",", " ").split()
    for action in run.get_args_parser()._actions:
        assert {flag.replace("_", "-") for flag in action.option_strings} <= set(known)


def test_standard_output_is_the_jobs_alone_and_the_status_is_its_too(daemon):
    script = "echo try $TORCHELASTIC_RESTART_COUNT; exit 7"
    result = daemon.run("torchrun", "--max-restarts=1", "--no-python", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (7, "try 0\ntry 1\n")
    assert "job 1" in result.stderr


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("--standalone", ["rank 0", "rank 1"]),
        ("--local_ranks_filter 1", ["rank 1"]),
        ("-r 3", []),
        ("-r 3 -t 0:3", ["[0] rank 0"]),
    ],
)
def test_the_log_flags_choose_what_is_shown_and_lose_nothing(daemon, flags, lines):
    shown = daemon.output("torchrun", "--nproc=2", "--log-dir=logs", *flags.split(), *SAY_RANK)
    assert sorted(shown.splitlines()) == lines
    assert (daemon.work / "logs/dtrain-1.log").read_text().count("rank") == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_job_and_waits_for_its_last_words(daemon, number):
    script = "trap 'echo saved; exit' TERM; echo up; sleep 600 & wait"
    with daemon.spawn("torchrun", "--no-python", "sh", "-c", script) as client:
        assert client.stdout.readline() == "up\n"
        client.send_signal(number)
        assert client.stdout.read() == "saved\n"
        assert client.wait() == -number
    assert daemon.show(1).state == "cancelled"


def test_a_signal_takes_a_waiting_job_out_of_the_queue(daemon, gate):
    daemon.submit(command=gate.then(), gpus=4)
    with daemon.spawn("torchrun", *SAY_RANK) as client:
        assert "job 2" in client.stderr.readline()
        client.terminate()
        assert client.wait() == -signal.SIGTERM
    assert daemon.show(2).state == "cancelled"


def test_a_closed_pipe_ends_the_job(daemon):
    script = "while sleep 0.05; do echo step; done"
    with daemon.spawn("torchrun", "--no-python", "sh", "-c", script) as client:
        client.stdout.readline()
        client.stdout.close()
        assert client.wait() == 1
    assert daemon.wait(1).state == "cancelled"


def test_a_dry_run_prints_a_job_file_that_runs(daemon):
    line = "--nnodes 1:1 --master_port 29500 --shutdown-timeout 5 --time-limit 1h --no_python true"
    spec = job_file(daemon, line, PET_NPROC_PER_NODE="3", PET_SHUTDOWN_TIMEOUT="9")
    assert (spec["command"], spec["grace"], spec["time_limit"]) == (["true"], "5s", "1h")
    assert daemon.ls() == []
    assert daemon.wait(daemon.submit(**spec)).state == "succeeded"
    assert (spec["gpus"], spec["ranks"]) == (3, 3)


def test_ranks_and_gpus_follow_from_what_is_visible(daemon):
    for flags, env, shape in [
        ("", {}, (1, 1)),
        ("--nproc-per-node gpu", {}, (4, 4)),
        ("--nproc-per-node auto", {"CUDA_VISIBLE_DEVICES": "2,3"}, (2, 2)),
        ("--nproc-per-node gpu --gpu-ids 1-3", {}, (3, 3)),
        ("--nproc-per-node 6 --gpus 1", {}, (6, 1)),
        ("--nproc-per-node 2", {"CUDA_VISIBLE_DEVICES": ""}, (2, 0)),
    ]:
        spec = job_file(daemon, f"{flags} --no-python true", **env)
        assert (spec["ranks"], spec["gpus"]) == shape, flags


def test_a_box_without_gpus_runs_the_ranks_on_none(make_daemon):
    spec = job_file(make_daemon(virtual_gpus=None), "--nproc-per-node 2 --no-python true")
    assert (spec["ranks"], spec["gpus"]) == (2, 0)


def test_what_cannot_be_honoured_is_refused_by_name(daemon):
    for flags in [
        "--virtual-local-rank",
        "--numa-binding node",
        "--nnodes 1:4",
        "--node-rank 1",
        "--role trainer",
        "--redirects 1",
        "--tee x",
        "--local-ranks-filter a",
        "--nproc-per-node xpu",
        "--nproc-per-node 0",
        "--max-restarts many",
        "--module",
        "--sweep lr=1,2",
    ]:
        result = daemon.run("torchrun", *flags.split(), *SAY_RANK)
        assert (result.returncode, result.stdout) == (2, ""), flags
        assert flags.split()[0] in result.stderr
    result = daemon.run("torchrun", *SAY_RANK, env={"PET_VIRTUAL_LOCAL_RANK": "1"})
    assert "PET_VIRTUAL_LOCAL_RANK" in result.stderr
    assert daemon.ls() == []


def test_ctrl_c_on_another_machine_cancels_the_job(make_daemon, folder):
    with reserved_address() as address:
        box = make_daemon(virtual_gpus=2, listen=address, peer_root="on")
        laptop = Laptop(box, folder / "laptop", None)
        assert laptop.login(box.output("token", "create")).returncode == 0
        line = ["torchrun", "--workdir", box.work, "--no-python", "sh", "-c", "echo up; sleep 600"]
        with laptop.spawn(*line, start_new_session=True) as client:
            assert client.stdout.readline() == "up\n"
            os.killpg(client.pid, signal.SIGINT)  # as a terminal does: the TLS bridge gets it too
            assert client.wait() == -signal.SIGINT
        assert box.show(1).state == "cancelled"
