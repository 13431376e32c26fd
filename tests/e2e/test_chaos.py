"""A stream of jobs while the daemon is killed again and again. `make test-chaos` runs it long.

CHAOS_SEED picks the jobs and the moments; CHAOS_JOBS and CHAOS_KILLS say how many there are.
"""

import os
import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import eventually

SEED = int(os.environ.get("CHAOS_SEED", 1))
JOBS = int(os.environ.get("CHAOS_JOBS", 60))
KILLS = int(os.environ.get("CHAOS_KILLS", 12))
GPUS = 8
CLIENTS = 12


@dataclass
class Plan:
    """A job, and what is to become of it."""

    name: str
    user: object = None
    gpus: int = 1
    ranks: int = 1
    lines: int = 1
    code: int = 0
    orphan: bool = False
    cancel: str = ""  # "at once", wherever that finds it, or "when ready"
    id: int = 0

    @classmethod
    def draw(cls, dice, name, users):
        plan = cls(name, dice.choice(users), gpus=dice.choice([0, 1, 1, 1, 2, 2, 3, 4, GPUS]))
        plan.lines = dice.choice([1, 5, 200])
        plan.orphan = dice.random() < 0.25
        fate = dice.choice(["succeed", "succeed", "ranks", "fail", "fail", "cancel"])
        if fate == "ranks":
            plan.ranks = max(plan.gpus, 1)
        elif fate == "fail":
            plan.code = dice.randint(1, 125)
        elif fate == "cancel":
            plan.cancel = dice.choice(["at once", "when ready"])
        return plan

    def spec(self, board):
        habits = ["orphan"] * self.orphan + ["endless"] * bool(self.cancel)
        words = ["bash", board / "job.sh", board, self.name, self.lines, self.code, *habits]
        return {
            "name": self.name,
            "command": [str(word) for word in words],
            "gpus": self.gpus,
            "launch": "ranks" if self.ranks > 1 else "self",
            "env": {"CHAOS_BOARD": board},
        }

    def log(self, rank):
        uid = self.user.uid if self.user else os.getuid()
        return "".join(f"{self.name}/{rank} as {uid}: line {n}\n" for n in range(self.lines))


@pytest.fixture
def board(folder):
    """Where jobs say that they ran, lock their GPUs, and report finding one locked."""
    board = folder / "board"
    board.mkdir()
    board.chmod(0o777)
    shutil.copy(Path(__file__).parent / "scripts/chaos_job.sh", board / "job.sh")
    for name in ("job.sh", "runs", "clashes", *(f"gpu{index}" for index in range(GPUS))):
        (board / name).touch()
        (board / name).chmod(0o666)
    return board


@pytest.fixture
def users(request):
    if os.geteuid() != 0:
        return [None]
    return [request.getfixturevalue("owner"), request.getfixturevalue("stranger")]


def once_reached(attempt):
    """Repeat a command only if it sent nothing. From there on, coping is the client's affair."""

    def reached():
        result = attempt()
        return None if "cannot reach dtraind" in result.stderr else result

    return eventually(reached, "the daemon to be back")


def see_through(daemon, board, plan):
    submitted = once_reached(lambda: daemon.try_submit(user=plan.user, **plan.spec(board)))
    assert submitted.returncode == 0, submitted.stderr
    plan.id = int(submitted.stdout)
    if plan.cancel == "when ready":
        eventually((board / f"{plan.name}.ready").exists, f"job {plan.id} to start")
    if plan.cancel:
        cancelled = once_reached(lambda: daemon.run("cancel", plan.id, user=plan.user))
        assert cancelled.returncode == 0, cancelled.stderr
    waited = once_reached(lambda: daemon.run("wait", plan.id, user=plan.user))
    assert waited.returncode == (1 if plan.cancel else plan.code), waited.stderr


def run_amid_kills(daemon, board, plans, dice):
    """Kills are tied to the stream of jobs, so each falls among work, however fast the box is."""
    moments = Counter(dice.choices(range(len(plans)), k=KILLS))
    free_clients = threading.Semaphore(CLIENTS)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = []
        for index, plan in enumerate(plans):
            free_clients.acquire()
            clients.append(pool.submit(see_through, daemon, board, plan))
            clients[-1].add_done_callback(lambda _: free_clients.release())
            for _ in range(moments[index]):
                time.sleep(dice.uniform(0, 0.04))
                assert daemon.process.poll() is None, daemon.log()
                daemon.kill()
                time.sleep(dice.choice([0, 0, 0.02, 0.1]))
                daemon.start()
            for ended in [client for client in clients if client.done()]:
                ended.result()
                clients.remove(ended)
        for client in clients:
            client.result()


def check_job(daemon, plan, job, runs):
    state = "cancelled" if plan.cancel else "failed" if plan.code else "succeeded"
    assert (job.name, job.state) == (plan.name, state), job.reason
    assert plan.cancel or job.exit_code == plan.code
    for rank in range(plan.ranks):
        log = daemon.logs(plan.id, "--rank", rank)
        times_run = runs.pop(f"{plan.name} {rank}", 0)
        if plan.cancel == "at once":
            assert times_run <= 1 and job.attempts <= 1 and plan.log(rank).startswith(log)
        else:
            assert (times_run, job.attempts, log) == (1, 1, plan.log(rank))


def processes_left(daemon, board):
    """Those of the jobs, and dtrain's helpers other than the one that watches GPUs."""
    helpers = [daemon.prefix / "libexec/dtrain" / name for name in ("dtrain-shim", "dtrain-asuser")]
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            of_a_job = f"CHAOS_BOARD={board}\0".encode() in (process / "environ").read_bytes()
            if of_a_job or (process / "exe").readlink() in helpers:
                found.append(process.name)
    return found


def cgroups_left(daemon):
    """Those below the one that the daemon makes for itself."""
    return list(Path(daemon.settings["cgroup"]).glob("*/*/cgroup.procs"))


@pytest.mark.parametrize("containment", ["cgroup", "subreaper"])
def test_no_job_is_lost_repeated_or_left_behind(make_daemon, board, users, containment):
    options = {"cgroup": "none"} if containment == "subreaper" else {}
    daemon = make_daemon(virtual_gpus=GPUS, **options)
    if containment == "cgroup" and daemon.settings["cgroup"] == "none":
        pytest.skip("needs a cgroup to write to")
    dice = random.Random(SEED)
    plans = [Plan.draw(dice, f"chaos{number}", users) for number in range(JOBS)]

    began = time.monotonic()
    run_amid_kills(daemon, board, plans, dice)
    took = time.monotonic() - began

    jobs = {job.id: job for job in daemon.ls("--all")}
    assert sorted(jobs) == sorted(plan.id for plan in plans)
    runs = Counter((board / "runs").read_text().splitlines())
    for plan in plans:
        check_job(daemon, plan, jobs[plan.id], runs)
    assert not runs
    assert (board / "clashes").read_text() == ""

    assert [gpu.state for gpu in daemon.gpus()] == ["free"] * GPUS
    eventually(lambda: not processes_left(daemon, board), "the last process to go")
    assert not cgroups_left(daemon)
    states = dict(Counter(job.state for job in jobs.values()))
    print(f"\n{containment}, seed {SEED}: {JOBS} jobs and {KILLS} kills in {took:.0f} s: {states}")


def test_the_checks_would_notice_a_shared_gpu_and_a_survivor(make_daemon, board):
    """Two daemons that know nothing of each other both hand out GPU 0."""
    first, second = make_daemon(virtual_gpus=1), make_daemon(virtual_gpus=1)
    first.submit(**Plan("holder", cancel="when ready").spec(board))
    eventually((board / "holder.ready").exists)
    second.finish(**Plan("intruder").spec(board))
    assert (board / "clashes").read_text() == "intruder found GPU 0 in use\n"
    assert processes_left(first, board)
    assert cgroups_left(first) or first.settings["cgroup"] == "none"
