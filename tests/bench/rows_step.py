"""What supervision adds to a training step.

A box's speed drifts by more than that from one run to the next. So dtrain's job and the shell's are
both started, and then run in short turns, while all processes of the other are stopped.
"""

import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from bench import Bench
from launchers import Dtrain, Launcher
from processes import WAIT_TIMEOUT, Failure, all_pids, await_exit
from report import Measure
from rows_training import TRAIN

from harness import eventually

TURN = 0.05
WARM_UP_STEPS = 50


@dataclass
class Job:
    launcher: Launcher
    pids: list[int]
    seconds: float = 0

    def steps(self) -> int:
        return (self.launcher.folder / "tally").stat().st_size

    def send(self, number: int) -> None:
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def take_turn(self) -> None:
        if self.seconds > WAIT_TIMEOUT:
            raise Failure(f"the job under {self.launcher.name} did not do its steps")
        self.send(signal.SIGCONT)
        began = time.monotonic()
        time.sleep(TURN)
        self.seconds += time.monotonic() - began
        self.send(signal.SIGSTOP)


@contextmanager
def stopped_job(launcher: Launcher, steps: int) -> Iterator[Job]:
    """A job that has warmed up. Afterwards it runs to its end."""
    (launcher.folder / "tally").write_bytes(b"")
    job = Job(launcher, [launcher.daemon.process.pid] if isinstance(launcher, Dtrain) else [])
    others = all_pids()
    with launcher.started(launcher.job(2, [*TRAIN, f"--steps={steps}", "--tally"])) as process:
        eventually(lambda: job.steps() >= WARM_UP_STEPS, "the first steps")
        job.pids += all_pids() - others
        job.send(signal.SIGSTOP)
        try:
            yield job
        finally:
            job.send(signal.SIGCONT)
        if not await_exit(process.pid) or process.wait() != 0:
            raise Failure(f"the job under {launcher.name} did not succeed")


@contextmanager
def top_priority() -> Iterator[None]:
    """Without this, a process that has been continued could delay the signals to the others."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def step_times(launchers: Mapping[str, Launcher], steps: int) -> dict[str, float]:
    with ExitStack() as stack:
        jobs = [
            stack.enter_context(stopped_job(launcher, 2 * WARM_UP_STEPS + steps))
            for launcher in launchers.values()
        ]
        before = [job.steps() for job in jobs]
        with top_priority():
            while max(job.steps() for job in jobs) < WARM_UP_STEPS + steps:
                for job in jobs:
                    job.take_turn()
        return {
            job.launcher.name: job.seconds / (job.steps() - first)
            for job, first in zip(jobs, before, strict=True)
        }


def step(bench: Bench) -> list[Measure]:
    measure = Measure("a training step under supervision", "ms")
    with bench.field(measure, "shell") as launchers:
        for _ in range(bench.runs(30, 2)):
            launchers = dict(reversed(launchers.items()))
            for name, seconds in step_times(launchers, max(bench.size(400), 100)).items():
                measure.samples[name].append(seconds)
    measure.want_mean_ratio(1.01, "shell")
    return [measure]
