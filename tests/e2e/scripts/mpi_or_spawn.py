"""Is one rank if Open MPI and Azure Batch seem to have started it; otherwise spawns all of them."""

import argparse
import json
import os
from pathlib import Path

import tiny
import torch.multiprocessing as mp


def work(device, host, rank, size):
    rank = device if rank is None else rank
    tiny.train(device, f"tcp://{host}:{tiny.PORT}", rank=rank, world_size=size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", type=Path)
    if config := parser.parse_args().config:
        print("experiment", json.loads(config.read_text())["experiment"])

    if master := os.environ.get("AZ_BATCH_MASTER_NODE"):
        names = ("LOCAL_RANK", "RANK", "SIZE")
        device, rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in names)
        work(device, master.partition(":")[0], rank, size)
    else:
        size = len(tiny.visible_gpus())
        mp.spawn(work, args=("127.0.0.1", None, size), nprocs=size)
