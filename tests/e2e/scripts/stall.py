"""A gloo job in which rank 1 deadlocks. With a number, it spawns that many ranks itself."""

import os
import sys
import threading

import torch
import torch.distributed as dist


def deadlock() -> None:
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()


def train(rank: int, size: int) -> None:
    dist.init_process_group("gloo", rank=rank, world_size=size)
    loader = torch.utils.data.DataLoader(range(9), num_workers=1, multiprocessing_context="fork")
    for batch in loader:
        dist.all_reduce(batch)
        print("ready", flush=True)
        if rank == 1:
            deadlock()
        dist.barrier()


if __name__ == "__main__":
    if sys.argv[1:]:
        torch.multiprocessing.spawn(train, (int(sys.argv[1]),), nprocs=int(sys.argv[1]))
    else:
        train(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
