"""Who runs when, and the reason for every wait."""


def test_jobs_get_different_gpus_and_wait_for_the_rest(daemon, gate):
    first = daemon.submit(command=gate.then(), gpus=2)
    second = daemon.submit(command=gate.then(), gpus=1)
    third = daemon.submit(command="true", gpus=3)
    assert not set(daemon.show(first).gpu_ids) & set(daemon.show(second).gpu_ids)
    assert daemon.show(third).reason.startswith("waiting for 2 more GPUs")
    gate.open()
    assert daemon.wait(third).state == "succeeded"


def test_a_job_without_gpus_does_not_wait_for_them(daemon, gate):
    daemon.submit(command=gate.then(), gpus=4)
    daemon.submit(command="true", gpus=4)
    daemon.finish(command="true", gpus=0)


def test_exact_gpus_are_waited_for_by_number(daemon, gate):
    daemon.submit(command=gate.then(), gpu_ids=[2])
    job = daemon.submit(command="true", gpu_ids=[1, 2])
    assert daemon.show(job).reason.startswith("waiting for GPU 2")
    gate.open()
    assert daemon.wait(job).gpu_ids == [1, 2]


def test_jobs_that_list_one_port_take_turns(make_daemon, gate):
    daemon = make_daemon(virtual_gpus=4, cgroup="none")
    first = daemon.submit(command=gate.then(), private_ports=[23455])
    second = daemon.submit(command="true", private_ports=[1234, 23455])
    assert daemon.show(second).reason.startswith(f"waiting for port 23455, which job {first} uses")
    daemon.finish(command="true", private_ports=[23457])
    gate.open()
    assert daemon.wait(second).state == "succeeded"


def test_a_cancelled_job_never_starts(daemon, gate):
    daemon.submit(command=gate.then(), gpus=4)
    job = daemon.submit(command="touch ran")
    daemon.output("cancel", job)
    daemon.restart()
    gate.open()
    daemon.finish(command="true", gpus=4)
    assert (daemon.show(job).state, daemon.show(job).attempts) == ("cancelled", 0)
    assert not (daemon.work / "ran").exists()
