"""Starts as many processes as it is told to. They log to files, and nobody reads their status."""

import contextlib
import multiprocessing
import os
import sys

import tiny


def work(rank, size):
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(tiny.PORT))
    with open(f"rank{rank}.log", "w") as log, contextlib.redirect_stdout(log):
        tiny.train(rank, rank=rank, world_size=size)
        print("done")


if __name__ == "__main__":
    size = int(sys.argv[1])
    ranks = [multiprocessing.Process(target=work, args=(rank, size)) for rank in range(size)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
