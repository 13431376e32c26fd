"""Looks for a port that nobody listens on, and runs PyTorch's launcher in its own process."""

import itertools
import socket

import tiny
from torch.distributed import launch


def is_taken(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


port = next(itertools.filterfalse(is_taken, itertools.count(tiny.PORT)))
size = len(tiny.visible_gpus())
launch.main(
    [
        f"--nproc_per_node={size}",
        f"--master_port={port}",
        "--monitor_interval=1",
        # PyTorch 1.13 cannot parse its own defaults for these two under Python 3.11.
        "--redirects=1",
        "--tee=1",
        "local_rank_flag.py",
    ]
)
