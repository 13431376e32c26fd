"""How soon a launcher acts on a rank's death."""

import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench import Bench, for_each
from idlers import COMMAND, idlers
from launchers import SLOTS, Launcher
from report import Measure

ONE_RESTART = {"dtrain": "--max-restarts=1", "torchrun": "--max_restarts=1"}
CROWD = 500


@contextmanager
def crowd(bench: Bench) -> Iterator[None]:
    """Our PID namespace is all but empty, which would flatter a launcher that scans /proc."""
    with ExitStack() as stack:
        for _ in range(bench.size(CROWD)):
            sleeper = stack.enter_context(subprocess.Popen(["sleep", "infinity"]))
            stack.callback(sleeper.kill)
        yield


def settle() -> None:
    """For a random time, so that a launcher that polls is not always met at the same moment."""
    time.sleep(random.uniform(0.1, 0.2))


def time_to_stop(launcher: Launcher) -> float:
    with idlers(launcher, launcher.job(SLOTS, COMMAND)) as ranks:
        settle()
        began = time.monotonic()
        ranks.fail_one()
        ranks.await_end()
        return time.monotonic() - began


def time_to_restart(launcher: Launcher) -> float:
    with idlers(launcher, launcher.job(SLOTS, COMMAND, ONE_RESTART[launcher.name])) as ranks:
        settle()
        began = time.monotonic()
        ranks.fail_one()
        ranks.await_start()
        elapsed = time.monotonic() - began
        ranks.fail_one()
        return elapsed


def stop(bench: Bench) -> list[Measure]:
    measure = Measure(f"one of {SLOTS} ranks exits 1, until the others are gone", "ms")
    with crowd(bench), bench.field(measure, "mpirun", "srun", "torchrun") as launchers:
        trials = for_each(launchers, time_to_stop)
        bench.take_turns(measure, trials, bench.runs(11, 5), bench.runs(3, 1))
    measure.want_ratio(1, "mpirun")
    return [measure]


def restart(bench: Bench) -> list[Measure]:
    measure = Measure(f"one of {SLOTS} ranks exits 1, until all new ranks run", "ms")
    with crowd(bench), bench.field(measure, "torchrun") as launchers:
        trials = for_each(launchers, time_to_restart)
        bench.take_turns(measure, trials, bench.runs(11, 5), bench.runs(5, 1))
    measure.want_ratio(0.25, "torchrun")
    return [measure]
