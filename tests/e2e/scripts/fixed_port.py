"""A rank that insists on port 29500, and ends only once another job's ranks are at work too."""

import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

job, rank = int(os.environ["DTRAIN_JOB_ID"]), int(os.environ["RANK"])
dist.init_process_group("gloo", init_method="tcp://localhost:29500", rank=rank, world_size=2)
Path(f"{job}-{rank}.joined").touch()
while len(list(Path().glob("*.joined"))) < 4:
    time.sleep(0.02)

total = torch.tensor([job])
dist.all_reduce(total)
print("sum", total.item())
dist.barrier()
dist.destroy_process_group()
