"""Samples, the targets that they are held against, and both as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import sqrt
from statistics import mean, median, stdev

# What a sample, in seconds, bytes or as a fraction, is multiplied by.
UNITS = {"ms": 1e3, "s": 1, "MiB": 2**-20, "%": 100, "": 1}


@dataclass
class Target:
    text: str
    measured: str = "not measured"
    met: bool | None = None


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Measure:
    """The first entry of `samples` is the one that the ratios are of."""

    title: str
    unit: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def median(self, name: str) -> float | None:
        return median(self.samples[name]) if self.samples.get(name) else None

    def amount(self, value: float) -> str:
        return f"{figure(value * UNITS[self.unit])} {self.unit}".strip()

    def want(self, text: str, measured: str, met: bool) -> None:
        self.targets.append(Target(text, measured, met))

    def both(self, text: str, ours: str, theirs: str) -> tuple[float, float] | None:
        """Two medians. If one is lacking, the target is recorded as not measured."""
        first, second = self.median(ours), self.median(theirs)
        if first is None or second is None:
            self.targets.append(Target(text))
            return None
        return first, second

    def want_ratio(self, limit: float, theirs: str, ours: str = "dtrain") -> None:
        text = f"{ours} ≤ {limit:g} × {theirs}"
        if pair := self.both(text, ours, theirs):
            self.want(text, f"{figure(pair[0] / pair[1])} ×", pair[0] <= limit * pair[1])

    def want_mean_ratio(self, limit: float, theirs: str) -> None:
        """For close results, taken in pairs. The note gives the means' ratio and 95% interval."""
        text = f"dtrain's mean ≤ {limit:g} × {theirs}'s"
        pair = self.samples["dtrain"], self.samples[theirs]
        if min(map(len, pair)) < 2:
            self.targets.append(Target(text))
            return
        ratio = mean(pair[0]) / mean(pair[1])
        residues = [ours - ratio * other for ours, other in zip(*pair, strict=True)]
        error = 2 * stdev(residues) / sqrt(len(residues)) / mean(pair[1])
        self.notes[theirs] = f"of the means: {ratio:.3f} ± {error:.3f}"
        self.want(text, f"{ratio:.3f} ± {error:.3f} ×", ratio <= limit)

    def want_at_most(self, limit: float, ours: str = "dtrain") -> None:
        text = f"{ours} ≤ {self.amount(limit)}"
        if pair := self.both(text, ours, ours):
            self.want(text, self.amount(pair[0]), pair[0] <= limit)

    def want_growth(self, limit: float, large: str, small: str) -> None:
        text = f"flat: at most {self.amount(limit)} more"
        if pair := self.both(text, large, small):
            self.want(text, self.amount(pair[0] - pair[1]), pair[0] - pair[1] <= limit)


def figure_rows(measure: Measure) -> Iterable[list[str]]:
    first = measure.median(next(iter(measure.samples)))
    for index, (name, samples) in enumerate(measure.samples.items()):
        cells = ["not measured", "", "", ""]
        if samples:
            middle = median(samples)
            low, high = figure(min(samples) * UNITS[measure.unit]), measure.amount(max(samples))
            spread = f"{low} to {high}" if len(samples) > 1 else ""
            ratio = figure(first / middle) if index and middle and first is not None else ""
            cells = [measure.amount(middle), spread, str(len(samples)), ratio]
        yield ["" if index else measure.title, name, *cells, measure.notes.get(name, "")]


def target_rows(measure: Measure) -> Iterable[list[str]]:
    results = {True: "met", False: "**missed**", None: ""}
    for index, target in enumerate(measure.targets):
        yield ["" if index else measure.title, target.text, target.measured, results[target.met]]


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def markdown(measures: Sequence[Measure]) -> str:
    targets = table(
        ["Measure", "Target", "Measured", "Result"],
        (row for measure in measures for row in target_rows(measure)),
    )
    figures = table(
        ["Measure", "Of", "Median", "Range", "Runs", "First ÷ this", "Note"],
        (row for measure in measures for row in figure_rows(measure)),
    )
    return f"{targets}\n\n{figures}"
