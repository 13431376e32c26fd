"""Floods of output: taking them in, and reading their end."""

import os
import re
import shutil
import subprocess
from functools import partial

from bench import MIB, Bench, for_each
from launchers import SLOTS, Dtrain, Launcher
from processes import await_exit, named, parent_of, pss
from report import Measure

LINE_SIZE = 100
MB = 10**6
WHOLE_LINE = re.compile(rf"(\d)\1{{{LINE_SIZE - 2}}}")
OPTIONS = {"torchrun": ["--tee=3", "--log_dir=logs"]}


def flood(launcher: Launcher, megabytes: int) -> list[str]:
    """Each rank writes lines of its own digit, in blocks that end within a line, as stdio's do."""
    each = megabytes * MB // SLOTS
    passes = max(-(-each // (25 * MB)), 1)
    for rank in range(SLOTS):
        line = str(rank) * (LINE_SIZE - 1) + "\n"
        (launcher.folder / f"text-{rank}").write_text(line * (each // passes // LINE_SIZE))
    write = "dd status=none bs=8k if=text-${RANK:-${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}}"
    command = ["sh", "-ec", "; ".join([write] * passes)]
    os.sync()
    return launcher.job(SLOTS, command, *OPTIONS.get(launcher.name, []))


def clear(launcher: Launcher) -> None:
    """So that the next run does not wait for the disk to take this one's output."""
    launcher.output.unlink()
    shutil.rmtree(launcher.folder / "logs", ignore_errors=True)
    if isinstance(launcher, Dtrain):
        launcher.daemon.output("rm", launcher.last_job())


def peak_memory(dtrain: Dtrain, megabytes: int) -> float:
    """Leaves the job's log."""
    peak = 0.0
    daemon = dtrain.daemon.process.pid
    with dtrain.started(flood(dtrain, megabytes)) as client:
        while not await_exit(client.pid, 0.002):
            # Until its exec, a child has its parent's name and memory, which would count twice.
            shims = [pid for pid in named(("dtrain-shim",)) if parent_of(pid) == daemon]
            peak = max(peak, pss([daemon, *shims]))
    return peak


def count_whole_lines(dtrain: Dtrain) -> tuple[int, int]:
    """Those of the last job's merged log that are whole, and those that are not."""
    tally = ["awk", "{ seen[$0]++ } END { for (line in seen) print seen[line], line }"]
    with dtrain.daemon.spawn("logs", dtrain.last_job()) as log:
        kinds = subprocess.check_output(tally, stdin=log.stdout, text=True).splitlines()
    counts = {True: 0, False: 0}
    for count, *words in map(str.split, kinds):
        whole = len(words) == 2 and WHOLE_LINE.fullmatch(words[1])
        counts[bool(whole)] += int(count)
    return counts[True], counts[False]


def output(bench: Bench) -> list[Measure]:
    megabytes = bench.size(1600, 400)
    less = dict.fromkeys(("srun", "torchrun"), max(megabytes // 8, 1))
    measure = Measure(f"{megabytes:,} MB of output from {SLOTS} ranks", "s")
    memory = Measure("peak PSS of the daemon and the shim meanwhile", "MiB")

    def trial(launcher: Launcher) -> float:
        size = less.get(launcher.name, megabytes)
        elapsed = launcher.time(flood(launcher, size))
        clear(launcher)
        if size == megabytes:
            return elapsed
        fixed = launcher.time(flood(launcher, 0))
        return fixed + max(elapsed - fixed, 0) * megabytes / size

    with bench.field(measure, "shell", "srun", "torchrun") as launchers:
        for name in less.keys() & launchers.keys():
            measure.notes[name] = f"scaled up from {less[name]} MB, but for its start"
        bench.take_turns(measure, for_each(launchers, trial), bench.runs(3, 1), bench.runs(1, 1))
    measure.want_ratio(1.5, "shell")

    with bench.dtrain() as dtrain:
        tenth = peak_memory(dtrain, max(megabytes // 10, 1))
        memory.samples = {"all of it": [peak_memory(dtrain, megabytes)], "a tenth": [tenth]}
        whole, torn = count_whole_lines(dtrain)
    lost = megabytes * MB // LINE_SIZE - whole
    measure.want("no line torn or lost", f"{torn:,} torn, {lost:,} lost", torn == lost == 0)
    memory.want_growth(MIB, "all of it", "a tenth")
    return [measure, memory]


def tail(bench: Bench) -> list[Measure]:
    megabytes = max(bench.size(1000, 400), 100)
    measure = Measure("`logs --tail 10`", "ms")
    with bench.dtrain() as dtrain:
        trials = {}
        for size in (megabytes, megabytes // 100):
            dtrain.time(flood(dtrain, size))
            command = [dtrain.client, "logs", str(dtrain.last_job()), "--tail=10"]
            trials[f"{size:,} MB"] = partial(dtrain.time, command)
        bench.take_turns(measure, trials, bench.runs(41, 15))
    large, small = trials
    measure.want_ratio(1.5, small, large)
    return [measure]
