"""Real PyTorch DDP over gloo, launched in each of the ways that research code is."""

import json
import shutil
import socket
from importlib.util import find_spec

import pytest

from harness import ROOT

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")


@pytest.fixture
def port():
    """Bound but not listening: rank 0 can take it, and nobody who asks for a free port gets it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def work(daemon, port):
    shutil.copytree(ROOT / "tests/e2e/scripts", daemon.work, dirs_exist_ok=True)
    (daemon.work / "port").write_text(str(port))
    return daemon.work


def assert_trained(daemon, job):
    """Two ranks, one on each of the job's GPUs, must have learned the same thing."""
    shown = daemon.wait(job)
    assert shown.state == "succeeded", f"{shown.reason}\n{daemon.logs(job)}"
    receipts = [json.loads(path.read_text()) for path in daemon.work.glob(f"{job}-*.receipt")]
    assert sorted((r["rank"], r["world_size"]) for r in receipts) == [(0, 2), (1, 2)]
    assert sorted(r["gpu"] for r in receipts) == shown.gpu_ids
    assert len(set(shown.gpu_ids)) == 2

    first, second = receipts
    assert first["weights"] == second["weights"]
    assert first["losses"] != second["losses"]
    assert all(r["losses"][-1] < r["losses"][0] / 20 for r in receipts)


def train(daemon, *words, **spec):
    job = daemon.submit(command=["python", *words], **({"gpus": 2} | spec))
    assert_trained(daemon, job)
    return daemon.logs(job)


def test_script_that_spawns_its_ranks_reads_its_config(daemon, work, port):
    (work / "config.json").write_text('{"experiment": "lines"}')
    words = ("mpi_or_spawn.py", "--config", "{{config}}")
    log = train(daemon, *words, launch="self", config="config.json", private_ports=[port])
    assert log.count("experiment lines") == 1


def test_script_that_expects_open_mpi(daemon, work, port):
    train(daemon, "mpi_or_spawn.py", rank_env="mpi", private_ports=[port])


def test_parent_evaluates_after_its_ranks_end(daemon, work):
    log = train(daemon, "spawn_then_evaluate.py", "{{run_dir}}", launch="self")
    assert "learned [[1, -2, 3]]" in log
    assert len(list(work.glob("dtrain-runs/*/model.pt"))) == 1


def test_script_that_takes_its_device_from_a_flag(daemon, work):
    train(daemon, "local_rank_flag.py", "--local_rank={{local_rank}}", gpu_ids=[1, 3])


def test_wrapper_that_runs_a_launcher_inside(daemon, work):
    train(daemon, "inner_launcher.py", launch="self")


def test_script_that_starts_plain_processes_and_logs_to_files(daemon, work):
    train(daemon, "own_processes.py", "{{gpus}}", launch="self")
    assert [(work / f"rank{rank}.log").read_text() for rank in (0, 1)] == ["done\n"] * 2


def test_two_trainings_that_hard_code_one_port_both_succeed(daemon, work, port):
    spec = {"gpus": 2, "launch": "self", "private_ports": [port]}
    jobs = [daemon.submit(command="python own_processes.py 2", **spec) for _ in range(2)]
    for job in jobs:
        assert_trained(daemon, job)


def test_example_learns(daemon):
    shutil.copytree(ROOT / "examples", daemon.work, dirs_exist_ok=True)
    command = json.dumps(["python", "train.py", "--steps=120"])
    daemon.output("job.json", "--wait", "--set", f"command={command}")
    job = daemon.ls()[0]
    log = daemon.logs(job.id, "--rank", 0)
    losses = [float(line.split()[3]) for line in log.splitlines() if line.startswith("step")]
    assert losses[-1] < losses[0] / 3
