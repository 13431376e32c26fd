"""Files that a script logs to by itself, and workers that die behind its back."""

import socket
import struct
from contextlib import suppress

import pytest


def test_lines_join_the_log_while_the_job_runs(daemon, gate):
    command = "mkdir logs; echo one > logs/a.log; " + gate.then("printf two > logs/b.log")
    job = daemon.submit(command=command, log_files=["logs/*.log"])
    daemon.await_log(job, "a.log: one\n")
    gate.open()
    assert daemon.wait(job).state == "succeeded"
    assert "b.log: two\n" in daemon.logs(job)


def test_what_was_there_before_is_left_out(daemon):
    (daemon.work / "train.log").write_text("old\n")
    log = daemon.finish(command="echo new >> train.log", log_files=["train.log"])
    assert "train.log: new" in log
    assert "old" not in log


def test_a_file_that_is_written_afresh_is_read_from_its_start(daemon):
    (daemon.work / "train.log").write_text("old\n")
    log = daemon.finish(command="echo longer than before > train.log", log_files=["train.log"])
    assert "train.log: longer than before\n" in log


def test_a_rotated_file_is_not_repeated(daemon, gate):
    command = "echo one > t.log; " + gate.then("mv t.log t.log.1; echo two > t.log")
    job = daemon.submit(command=command, log_files=["t.log*"])
    daemon.await_log(job, "one")
    gate.open()
    daemon.wait(job)
    log = daemon.logs(job)
    assert (log.count("one"), log.count("two")) == (1, 1)


@pytest.mark.parametrize(
    ("path", "pattern"), [("rank$RANK.log", "*.log"), ("$RANK.txt", "{{rank}}.txt")]
)
def test_a_file_belongs_to_the_rank_in_its_name(daemon, path, pattern):
    job = daemon.submit(command=f"echo from $RANK > {path}", ranks=2, log_files=[pattern])
    daemon.wait(job)
    own = daemon.logs(job, "--rank", 1)
    assert "from 1" in own
    assert "from 0" not in own


def test_a_big_file_arrives_whole(daemon):
    log = daemon.finish(command="seq 100000 > n.log", log_files=["n.log"])
    assert log.count("n.log: ") == 100000


def test_a_traceback_in_a_file_reaches_the_verdict(daemon):
    command = "python -c 'raise ValueError(\"bad batch\")' 2> err.log"
    shown = daemon.wait(daemon.submit(command=command, log_files=["err.log"]))
    assert (shown.verdict.kind, shown.verdict.message) == ("exception", "ValueError: bad batch")


def test_neither_a_fifo_nor_the_output_file_is_followed(daemon, gate):
    command = "mkfifo pipe.log; echo once; " + gate.then()
    job = daemon.submit(command=command, log_files=["*.log"], output="all.log")
    daemon.await_log(job, "once")
    gate.open()
    assert daemon.wait(job).warnings == []
    assert daemon.logs(job).count("once") == 1


def test_files_are_read_as_the_owner(daemon, owner, folder, gate):
    secret = folder / "secret.log"
    secret.touch(mode=0o600)
    command = "echo ready; " + gate.then("echo mine > own.log")
    job = daemon.submit(command=command, log_files=[secret, "own.log"], user=owner)
    daemon.await_log(job, "ready")
    secret.write_text("for root alone\n")
    gate.open()
    daemon.wait(job)
    assert "mine" in daemon.logs(job)
    assert "root alone" not in daemon.logs(job)


@pytest.fixture
def process_events():
    """Skip unless the kernel acknowledges a request to be told of exits."""
    connector, listen = 11, 1
    request = struct.pack("=IHHII IIIIHH I", 40, 3, 0, 0, 0, 1, 1, 0, 0, 4, 0, listen)
    with suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, connector) as s:
        s.bind((0, 1))
        s.settimeout(1)
        s.send(request)
        s.recv(128)
        return
    pytest.skip("needs the process connector")


LAUNCHER = """
import multiprocessing, subprocess, sys, time

def work(rank):
    time.sleep(0.5)  # long enough to be looked at, as any real worker is
    if rank == int(sys.argv[2]):
        raise ValueError("bad batch")

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    subprocess.run(["grep", "nothing", "/dev/null"])
    subprocess.run([sys.executable, "-c", "exit(1)"])
    idle = context.Process(target=time.sleep, args=[600])
    workers = [context.Process(target=work, args=[rank]) for rank in range(2)]
    for process in [idle, *workers]:
        process.start()
    for worker in workers:
        worker.join()
    idle.terminate()
    idle.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("crashing_rank", [1, -1])
def test_only_a_worker_that_died_earns_a_warning(daemon, process_events, method, crashing_rank):
    (daemon.work / "launch.py").write_text(LAUNCHER)
    command = ["python", "launch.py", method, str(crashing_rank)]
    shown = daemon.wait(daemon.submit(command=command, launch="self"))
    assert shown.state == "succeeded"
    if crashing_rank < 0:
        assert shown.warnings == []
    else:
        [warning] = shown.warnings
        assert "1 of its workers died" in warning
        assert "exited with code 1" in warning
