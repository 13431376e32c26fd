"""What the kernel enforces on a job, and what a job must not inherit from the unit."""

OWN_CGROUP = "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"


def touch_memory(size):
    return f"dd if=/dev/zero of=/dev/null bs={size} count=1"


def test_a_job_over_its_memory_limit_is_killed(box):
    assert box.wait(box.submit("ada", command=touch_memory("128M"))).state == "succeeded"
    job = box.wait(box.submit("ada", command=touch_memory("128M"), memory="64M"))
    assert (job.state, job.exit_code) == ("failed", 137)
    assert f"job-{job.id}.0/ranks" in box.output("dmesg | grep oom_memcg")


def test_peak_memory_is_shown(box):
    job = box.wait(box.submit("ada", command=touch_memory("32M"), memory="64M"))
    assert job.state == "succeeded"
    assert 32 << 20 <= job.attempt_list[0].peak_memory <= 64 << 20


def test_a_job_over_its_cpus_is_throttled(box):
    throttled = f"grep -q '^nr_throttled [1-9]' {OWN_CGROUP}/cpu.stat"
    spin = "yes >/dev/null & yes >/dev/null &"
    command = f"{spin} until {throttled}; do sleep 0.2; done; cat {OWN_CGROUP}/cpu.max"
    quota, period = (
        box.finish("ada", command=command, cpus=1, time_limit=60).splitlines()[0].split()
    )
    assert quota == period


def test_ranks_inherit_no_restriction_of_the_unit(box):
    probes = {
        "ulimit -l": "unlimited",
        "ulimit -n": "65536",
        "cat /proc/self/oom_score_adj": "0",
        "cat /sys/fs/cgroup/system.slice/dtrain-jobs.service/pids.max": "max",
        "sed -n 's/^NoNewPrivs:\t//p' /proc/self/status": "0",
        "sed -n 's/^Seccomp:\t//p' /proc/self/status": "0",
        "readlink /proc/self/ns/mnt": box.output("readlink /proc/1/ns/mnt"),
    }
    answers = box.finish("bob", command="; ".join(probes)).split()
    assert dict(zip(probes, answers, strict=True)) == probes
