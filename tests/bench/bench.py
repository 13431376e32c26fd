"""One run of the benchmark: what was asked for, and the taking of turns."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from launchers import LAUNCHERS, Dtrain, Launcher
from processes import Failure
from report import Measure

MIB = 1 << 20
SLOW_PEERS = ("torchrun", "srun")


@dataclass
class Bench:
    folder: Path
    peers: list[str]
    quick: bool
    repeats: int | None
    scale: float
    failures: int = 0

    def runs(self, full: int, quick: int) -> int:
        return self.repeats or (quick if self.quick else full)

    def size(self, full: int, quick: int | None = None) -> int:
        return max(round((quick if self.quick and quick else full) * self.scale), 1)

    @contextmanager
    def open(self, name: str) -> Iterator[Launcher]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.folder)))
            folder.chmod(0o755)
            yield LAUNCHERS[name](folder, stack)

    @contextmanager
    def dtrain(self) -> Iterator[Dtrain]:
        with self.open("dtrain") as launcher:
            assert isinstance(launcher, Dtrain)
            yield launcher

    @contextmanager
    def field(self, measure: Measure, *peers: str) -> Iterator[dict[str, Launcher]]:
        """A fresh dtrain, and those of the peers that can run. The others get a note."""
        with ExitStack() as stack:
            launchers = {}
            for name in ("dtrain", *peers):
                measure.samples[name] = []
                if not LAUNCHERS[name].is_installed():
                    measure.notes[name] = "not installed"
                elif name != "dtrain" and name not in self.peers:
                    measure.notes[name] = "not chosen"
                else:
                    launchers[name] = stack.enter_context(self.open(name))
            yield launchers

    def take_turns(
        self,
        measure: Measure,
        trials: Mapping[str, Callable[[], float]],
        runs: int,
        slow_runs: int | None = None,
    ) -> None:
        """Each round starts with another trial. Slow peers' runs are spread over the rounds."""
        names = list(trials)
        samples = {name: measure.samples.setdefault(name, []) for name in names}
        for turn in range(runs):
            first = turn % len(trials)
            for name in names[first:] + names[:first]:
                wanted = slow_runs if slow_runs and name in SLOW_PEERS else runs
                if len(samples[name]) * runs >= (turn + 1) * wanted:
                    continue
                try:
                    samples[name].append(trials[name]())
                except Failure as failure:
                    print(f"{name}: {failure}", file=sys.stderr)
                    self.failures += 1
                    measure.notes[name] = "**a run failed**"
                    samples[name].clear()
                    names.remove(name)


def for_each(
    launchers: Mapping[str, Launcher], trial: Callable[[Launcher], float]
) -> dict[str, Callable[[], float]]:
    return {name: partial(trial, launcher) for name, launcher in launchers.items()}
