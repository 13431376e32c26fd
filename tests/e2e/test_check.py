"""The real dtrain-check on FAKE CUDA and NCCL libraries (tests/fake_cuda), and on no GPU at all."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT
from harness.nvml import FakeNvml
from harness.waiting import PATIENCE

CHECK = BUILD / "libexec/dtrain/dtrain-check"

needs_toolkit = pytest.mark.skipif(not CHECK.exists(), reason="needs the CUDA toolkit and NCCL")


@pytest.fixture
def fakes(folder):
    return {"LD_LIBRARY_PATH": str(shutil.copytree(BUILD / "tests/fake-cuda", folder / "cuda"))}


def run_check(**env):
    result = subprocess.run(
        [CHECK],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    )
    return result.returncode, result.stdout.splitlines()


@pytest.fixture
def check(fakes):
    job = {"CUDA_VISIBLE_DEVICES": "0,1,2", "DTRAIN_GPU_IDS": "4,7,5"}
    return lambda **env: run_check(**(fakes | job | env))


@needs_toolkit
def test_healthy_gpus_pass_under_the_boxs_numbers(check):
    status, lines = check(DTRAIN_CHECK_MEMORY="3M")
    assert lines[:3] == [f"GPU {n}: 3M of memory is sound" for n in (4, 7, 5)]
    assert float(re.search(r"is correct; bus bandwidth (\S+) GB/s", lines[3])[1]) >= 0
    assert (status, lines[4:]) == (0, ["3 GPUs passed"])


@needs_toolkit
def test_one_gpu_outside_a_job_gets_as_much_memory_as_can_be_had(check):
    status, lines = check(CUDA_VISIBLE_DEVICES="0", DTRAIN_GPU_IDS="")
    assert (status, lines[0]) == (0, "CUDA device 0: 8M of memory is sound")
    assert "no bus to measure" in lines[1]


@needs_toolkit
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stuck_high", "memory is corrupt at offset 0x500008"),
        ("stuck_low", "memory is corrupt at offset 0x500008"),
        ("alias", "memory is corrupt at offset 0:"),
        ("ecc", "reading its memory failed: uncorrectable ECC error"),
        ("full", "allocating memory failed"),
        ("wrong_sum", "the all-reduce gave a wrong sum at element 4321: 1429, not 1428"),
        ("link_error", "running the all-reduce failed: unhandled system error"),
    ],
)
def test_last_line_names_the_gpu_and_its_fault(check, fault, words):
    status, lines = check(FAKE_CUDA_FAULT=f"{fault}:1")
    assert status == 1
    assert lines[-1].startswith(f"GPU 7: {words}")


@needs_toolkit
@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ("driver_hang:0", "dtrain-check: hung for 2s while counting the GPUs"),
        ("copy_hang:2", "GPU 5: hung for 2s while writing its memory"),
        ("connect_hang:1", "GPU 7: hung for 2s while connecting through NCCL"),
        ("stream_hang:1", "hung for 2s while running the all-reduce"),
    ],
)
def test_a_hang_ends_at_the_deadline(check, fault, line):
    status, lines = check(
        FAKE_CUDA_FAULT=fault, DTRAIN_CHECK_TIMEOUT="2s", DTRAIN_CHECK_MEMORY="1M"
    )
    assert status == 1
    assert lines[-1].endswith(line)


@needs_toolkit
def test_a_granted_gpu_that_cuda_does_not_see_is_a_failure(check):
    assert check(FAKE_CUDA_GPUS="2") == (1, ["GPUs 4,7,5: CUDA sees 2 devices instead"])


@needs_toolkit
@pytest.mark.parametrize("name", ["DTRAIN_CHECK_MEMORY", "DTRAIN_CHECK_TIMEOUT"])
@pytest.mark.parametrize("value", ["0", "lots"])
def test_bad_settings_are_refused(check, name, value):
    status, (line,) = check(**{name: value})
    assert status == 2
    assert f"{name} must be" in line


@needs_toolkit
def test_with_the_real_libraries_and_no_gpu_it_says_so_and_fails():
    status, lines = run_check(CUDA_VISIBLE_DEVICES="")
    assert status == 1
    assert "no GPU to test" in lines[-1]


@pytest.fixture
def box(make_daemon, folder):
    return make_daemon(env=FakeNvml(folder / "nvml").env, device_filter="off")


@needs_toolkit
def test_check_command_runs_it_as_a_job(box, fakes):
    passed = box.run("check", "--gpu-ids", "1,3", env=fakes)
    assert passed.returncode == 0, passed.stderr
    assert "2 GPUs passed" in passed.stdout

    failed = box.run("check", "--gpu-ids", "1,3", env=fakes | {"FAKE_CUDA_FAULT": "stuck_low:1"})
    assert failed.returncode != 0
    assert "GPU 3: memory is corrupt" in failed.stderr


@needs_toolkit
def test_failed_preflight_starts_no_rank(box, fakes):
    env = fakes | {"FAKE_CUDA_FAULT": "wrong_sum:0"}
    job = box.wait(box.submit(command=["touch", "ran"], gpu_ids=[2], preflight=True, env=env))
    assert job.state == "failed"
    assert "GPU 2: the all-reduce gave a wrong sum" in job.reason
    assert not (box.work / "ran").exists()


@pytest.mark.parametrize("setting", ["CHECK_NCCL=", "DEB_HOST_ARCH=amd64"])
def test_without_the_toolkit_and_in_the_package_make_leaves_it_out(folder, setting):
    command = ["make", "-n", "-C", ROOT, f"BUILD={folder}", setting, "install"]
    plan = subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True)
    assert "dtrain-gpumon" in plan
    assert "dtrain-check" not in plan
