"""Measures dtrain and each installed peer in turns, and prints Markdown.

A missed target is a result, not an error: the status is 1 only if a run failed.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from importlib import metadata
from pathlib import Path

import rows_failure
import rows_findings
import rows_footprint
import rows_launch
import rows_logs
import rows_probe
import rows_step
import rows_training
from bench import Bench
from launchers import ENV, LAUNCHERS, SLOTS, Dtrain
from processes import Failure
from report import Measure, markdown

ROWS: dict[str, Callable[[Bench], list[Measure]]] = {
    "start": rows_launch.start,
    "queue": rows_launch.queue,
    "stop": rows_failure.stop,
    "restart": rows_failure.restart,
    "rendezvous": rows_training.rendezvous,
    "training": rows_training.training,
    "step": rows_step.step,
    "probe": rows_probe.probe,
    "recovery": rows_training.recovery,
    "findings": rows_findings.findings,
    "output": rows_logs.output,
    "tail": rows_logs.tail,
    "history": rows_footprint.history,
    "idle": rows_footprint.idle,
    "memory": rows_footprint.memory,
}
PEERS = [name for name in LAUNCHERS if name != "dtrain"]
VERSION_COMMANDS = {
    "dtrain": [Dtrain.client, "--version"],
    "task-spooler": ["tsp", "-V"],
    "mpirun": ["ompi_info", "--version"],
    "srun": ["slurmd", "-V"],
}


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name for name in text.split(",") if name]
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f'no "{name}"; choose from {", ".join(known)}')
        return names

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--rows", type=some_of(ROWS), default=list(ROWS), help=f"some of {','.join(ROWS)}")
    add("--peers", type=some_of(PEERS), default=PEERS, help=f"some of {','.join(PEERS)}")
    add("--repeats", type=int, help="runs of everything, slow peers too")
    add("--quick", action="store_true", help="fewer runs, and smaller long rows")
    add("--scale", type=float, default=1, help="multiplies counts of jobs, bytes and seconds")
    add("--folder", type=Path, default="/var/tmp", help="on the disk to measure, with 4 GB free")
    args = parser.parse_args()
    if args.scale <= 0 or (args.repeats is not None and args.repeats < 1):
        parser.error("--scale and --repeats must be above 0")
    if not args.folder.is_dir():
        parser.error(f"--folder: {args.folder} is not a directory")
    # Memory is weighed by looking at every process, and Slurm takes its usual ports.
    if os.getppid() != 1:
        parser.error("start this through scripts/bench, which gives it namespaces of its own")
    return args


def answer(*command: str) -> str:
    result = subprocess.run(command, env=ENV, capture_output=True, text=True)
    return (result.stdout or result.stderr).strip()


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else "unknown"


def describe_box(folder: Path) -> str:
    model = found(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = answer("findmnt", "--noheadings", "--output=FSTYPE", "--target", str(folder))
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({model}), {memory:.0f} GiB, {disk}, Linux {platform.release()}"


def describe_versions(peers: list[str]) -> str:
    versions = [
        name + " " + found(r"(\d+(\.\d+)+)", answer(*command))
        for name, command in VERSION_COMMANDS.items()
        if name in ("dtrain", *peers) and LAUNCHERS[name].is_installed()
    ]
    return ", ".join([*versions, f"PyTorch {metadata.version('torch')}"])


def main() -> int:
    args = parse_arguments()
    load, began = os.getloadavg()[0], time.monotonic()
    measures = []
    with tempfile.TemporaryDirectory(prefix="dtrain-bench-", dir=args.folder.resolve()) as folder:
        os.chmod(folder, 0o755)
        bench = Bench(Path(folder), args.peers, args.quick, args.repeats, args.scale)
        for row in args.rows:
            print(f"dtrain: {time.monotonic() - began:3.0f} s: measuring {row}", file=sys.stderr)
            try:
                measures += ROWS[row](bench)
            except (Failure, AssertionError) as failure:  # the harness gives up by asserting
                print(f"{row}: {failure}", file=sys.stderr)
                measures.append(Measure(row, "", {"all": []}, {"all": "**a run failed**"}))
                bench.failures += 1

    command = shlex.join(["scripts/bench", *sys.argv[1:]])
    print(f"- Command: `{command}`, which took {time.monotonic() - began:.0f} s")
    print(f"- Box: {describe_box(args.folder)}")
    print(f"- Load average: {load:.2f} before, {os.getloadavg()[0]:.2f} after")
    print(f"- Versions: {describe_versions(args.peers)}")
    print(f"- dtrain: root, cgroups, durable commits, no log cap, {SLOTS} virtual GPUs\n")
    print(markdown(measures))
    return 1 if bench.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
