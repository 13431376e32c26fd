"""Spawns a rank for each GPU on a port of its own choice, then evaluates what they saved."""

import os
import sys
from pathlib import Path

import tiny
import torch
import torch.multiprocessing as mp


def work(rank, size, checkpoint):
    os.environ.update(MASTER_ADDR="localhost", MASTER_PORT=str(tiny.PORT))
    model = tiny.train(rank, rank=rank, world_size=size)
    if rank == 0:
        torch.save(model.state_dict(), checkpoint)


if __name__ == "__main__":
    checkpoint = Path(sys.argv[1]) / "model.pt"
    size = len(tiny.visible_gpus())
    mp.spawn(work, args=(size, checkpoint), nprocs=size)
    print("learned", torch.load(checkpoint)["weight"].round().int().tolist())
