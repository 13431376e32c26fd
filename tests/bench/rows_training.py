"""Real PyTorch: how soon it trains, and how much of a troubled run is of use."""

import os
import sys
import time
from pathlib import Path

from bench import Bench, for_each
from launchers import Dtrain, Launcher
from processes import Failure
from report import Measure

TRAIN = [sys.executable, str(Path(__file__).with_name("train.py").resolve())]
LATE_RANK = [sys.executable, str(Path(__file__).with_name("late_rank.py").resolve())]
STEP_TIME = 0.1
HANG_TIMEOUT = 3

# The launcher's options, and the script's. torchrun sees a hang only if a collective times out.
RECOVERY = {
    "dtrain": (["--max-restarts=8", f"--hang-timeout={HANG_TIMEOUT}"], []),
    "torchrun": (["--max_restarts=8"], [f"--timeout={HANG_TIMEOUT}"]),
}


def rendezvous(bench: Bench) -> list[Measure]:
    measure = Measure("rank 0 is 0.4 s late: from its arrival to the first all-reduce", "ms")

    def trial(launcher: Launcher) -> float:
        launcher.time(launcher.job(2, LATE_RANK))
        return float((launcher.folder / "seconds").read_text())

    with bench.field(measure, "shell") as launchers:
        for launcher in launchers.values():
            os.mkfifo(launcher.folder / "imported.fifo")
        bench.take_turns(measure, for_each(launchers, trial), bench.runs(9, 2))
    measure.want_ratio(0.25, "shell")
    return [measure]


def training(bench: Bench) -> list[Measure]:
    measure = Measure("submit to first all-reduce, 2 gloo ranks", "s")

    def trial(launcher: Launcher) -> float:
        began = time.monotonic()
        launcher.time(launcher.job(2, [*TRAIN, "--steps=0"]))
        return float((launcher.folder / "reduced_at").read_text()) - began

    with bench.field(measure, "shell", "torchrun") as launchers:
        bench.take_turns(measure, for_each(launchers, trial), bench.runs(30, 2), bench.runs(2, 1))
    measure.want_mean_ratio(1, "shell")
    return [measure]


def useful_share(launcher: Launcher, seconds: int) -> float:
    """0 if the job does not finish."""
    for path in (*launcher.folder.glob("fault-*"), *launcher.folder.glob("*.pt")):
        path.unlink()
    options, arguments = RECOVERY[launcher.name]
    work = [f"--steps={round(seconds / STEP_TIME)}", f"--step-time={STEP_TIME}", "--faults"]
    try:
        command = launcher.job(2, [*TRAIN, *work, *arguments], *options)
        return seconds / launcher.time(command, timeout=seconds + 90)
    except Failure as failure:
        print(f"{launcher.name}: {failure}", file=sys.stderr)
        if isinstance(launcher, Dtrain):  # whose job outlives its client
            launcher.daemon.run("cancel", launcher.last_job())
        return 0


def recovery(bench: Bench) -> list[Measure]:
    seconds = max(bench.size(60, 5), 5)
    measure = Measure(f"a {seconds} s DDP job with 3 crashes and a hang: useful share", "%")
    with bench.field(measure, "torchrun") as launchers:
        trials = for_each(launchers, lambda launcher: useful_share(launcher, seconds))
        bench.take_turns(measure, trials, bench.runs(3, 1))
    for name in launchers:
        shares = measure.samples[name]
        measure.notes[name] = f"finished {sum(map(bool, shares))} of {len(shares)}"

    measure.want("finishes every time", measure.notes["dtrain"], all(measure.samples["dtrain"]))
    text = "ahead of torchrun with as low a timeout"
    if pair := measure.both(text, "dtrain", "torchrun"):
        measure.want(text, " against ".join(map(measure.amount, pair)), pair[0] > pair[1])
    return [measure]
