"""What only real GPUs can show. They must be idle, and out of any other dtraind's hands."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Daemon, eventually
from harness.daemon import install
from harness.host import scratch_cgroup

GIB = 1 << 30
PROBE = Path(__file__).with_name("cuda_probe.py")
NCCL_SUM = Path(__file__).with_name("nccl_sum.py")
LIBRARIES = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}


def ask_smi(field):
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True).splitlines()


@pytest.fixture(scope="session", autouse=True)
def uuids():
    try:
        return ask_smi("uuid")
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.exit(f"these tests need an NVIDIA GPU, and nvidia-smi finds none: {error}", 1)


@pytest.fixture
def start():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dtrain-")))

        def start(**settings):
            cgroup = stack.enter_context(scratch_cgroup()) or "none"
            if settings.get("device_filter") == "on" and (os.geteuid() != 0 or cgroup == "none"):
                pytest.skip("the device filter needs root and a cgroup")
            settings |= {"cgroup": cgroup, "gpu_poll_interval": "200ms"}
            daemon = Daemon(install(folder / "prefix"), folder / "d", env=LIBRARIES, **settings)
            stack.callback(daemon.close)
            await_all_free(daemon.start())
            return daemon

        yield start


@pytest.fixture(params=["on", "off"], ids="filter-{}".format)
def daemon(request, start):
    return start(device_filter=request.param)


def await_all_free(daemon):
    eventually(lambda: {gpu.state for gpu in daemon.gpus()} == {"free"}, "all GPUs to be free")


def test_inventory_is_nvidia_smis(start, uuids):
    gpus = start().gpus()
    assert [gpu.uuid for gpu in gpus] == uuids
    assert [gpu.model for gpu in gpus] == ask_smi("name")
    for gpu, total in zip(gpus, ask_smi("memory.total"), strict=True):
        assert gpu.memory_total / (1 << 20) == pytest.approx(int(total), abs=1)


def test_cuda_and_nvml_see_the_granted_gpus_in_order(daemon, uuids):
    everything = list(range(len(uuids)))
    command = (
        f'echo "ids $DTRAIN_GPU_IDS"; python {PROBE} list; '
        "nvidia-smi --query-gpu=uuid --format=csv,noheader | sed 's/^/nvml /'"
    )
    for granted in [*([index] for index in everything), everything[::2], everything]:
        log = daemon.finish(command=command, gpu_ids=granted, launch="self", env=LIBRARIES)
        named = [uuids[int(index)] for index in re.search(r"ids (\S+)", log)[1].split(",")]
        assert sorted(named) == sorted(uuids[index] for index in granted)
        assert re.findall(r"cuda (GPU-\S+)", log) == named
        listed = named if daemon.settings["device_filter"] == "on" else uuids
        assert sorted(re.findall(r"nvml (GPU-\S+)", log)) == sorted(listed)


def test_nccl_job_on_all_gpus_and_on_some(daemon, uuids):
    for count in {len(uuids), max(len(uuids) // 2, 1)}:
        log = daemon.finish(command=["python", NCCL_SUM], gpus=count, env=LIBRARIES)
        assert log.count("the sum is right") == count


def test_nccl_with_only_loopback(daemon, uuids):
    count = min(len(uuids), 2)
    launcher = f"python -m torch.distributed.run --nproc_per_node={count} {NCCL_SUM}"
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = [*unshare, "sh", "-c", f"ip link set lo up && {launcher}"]
    env = LIBRARIES | {"PATH": daemon.environment()["PATH"] + ":/usr/sbin:/sbin"}
    log = daemon.finish(command=command, gpus=count, launch="self", env=env)
    assert log.count("the sum is right") == count


def test_outside_process_is_listed_and_its_memory_returns_after_sigkill(start, uuids):
    import pynvml

    daemon = start()
    idle = daemon.gpus()[0].memory_used
    env = os.environ | {"CUDA_VISIBLE_DEVICES": uuids[0]}
    with subprocess.Popen([sys.executable, PROBE, "hold"], env=env, stdout=subprocess.PIPE) as held:
        try:
            assert held.stdout.readline() == b"holding\n"
            pynvml.nvmlInit()
            handle = pynvml.nvmlDeviceGetHandleByIndex(0)
            (listed,) = pynvml.nvmlDeviceGetComputeRunningProcesses_v2(handle)
            pynvml.nvmlShutdown()
            assert (listed.pid, listed.usedGpuMemory >= GIB) == (held.pid, True)
            eventually(lambda: f"pid {held.pid} " in (daemon.gpus()[0].note or ""), "its pid")
        finally:
            held.kill()
            killed = time.monotonic()
    eventually(lambda: daemon.gpus()[0].memory_used < idle + GIB // 8, "its memory to return")
    print(f"the memory was free {time.monotonic() - killed:.2f} s after SIGKILL")
    await_all_free(daemon)


def test_killed_job_leaves_its_gpu_empty_for_the_next(daemon):
    idle = daemon.gpus()[0].memory_used
    job = daemon.submit(command=["python", PROBE, "hold"], gpu_ids=[0], env=LIBRARIES)
    daemon.await_log(job, "holding")
    eventually(lambda: daemon.gpus()[0].memory_used >= GIB, "the job's memory to show")
    daemon.output("signal", job, "KILL")
    gpu = eventually(lambda: [gpu for gpu in daemon.gpus()[:1] if gpu.state == "free"])[0]
    assert gpu.memory_used < idle + GIB // 8


def make_illegal_access(daemon):
    job = daemon.wait(daemon.submit(command=["python", PROBE, "fault"], gpu_ids=[0], env=LIBRARIES))
    assert "made an illegal memory access" in daemon.logs(job.id)
    return job


def test_illegal_access_arrives_as_an_applications_xid(start):
    daemon = start(harmless_xids="45")
    make_illegal_access(daemon)
    eventually(lambda: daemon.gpus()[0].state == "quarantined", "the XID")
    assert re.search(r"XID (13|31|43)\b", daemon.gpus()[0].note)


def test_illegal_access_is_the_jobs_fault_by_default(start):
    daemon = start()
    assert make_illegal_access(daemon).verdict.kind != "gpu_fault"
    await_all_free(daemon)


def test_check_passes_and_reports_bandwidth(daemon, uuids):
    with daemon.spawn("check", env=LIBRARIES, stderr=subprocess.STDOUT) as client:
        report = client.communicate(timeout=1800)[0]
    print(report)
    assert client.returncode == 0
    assert report.count("of memory is sound") == len(uuids)
    assert ("bus bandwidth" in report) == (len(uuids) > 1)
