"""One rank of an all-reduce over NCCL."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
size = dist.get_world_size()
values = torch.full((1 << 20,), dist.get_rank() + 1.0, device="cuda")
dist.all_reduce(values)
assert bool((values == size * (size + 1) / 2).all())
print("the sum is right")
dist.destroy_process_group()
