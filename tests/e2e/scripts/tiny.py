"""The training that every script here runs, once it has found its rank in its own way."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist

# The port that the scripts treat as hard-coded. Each test has its own, to run beside the others.
PORT = int(Path("port").read_text())


def visible_gpus():
    """Stands for torch.cuda's view. Like much real code, it takes only integers."""
    return [int(item) for item in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]


def train(device, init_method="env://", **group):
    """Fit a line to this rank's data, and leave a receipt."""
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=init_method, **group)
    rank = dist.get_rank()
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    losses = []
    for _ in range(20):
        inputs = torch.randn(32, 3)
        loss = (model(inputs) - inputs @ torch.tensor([[1.0], [-2.0], [3.0]])).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    receipt = {
        "rank": rank,
        "world_size": dist.get_world_size(),
        "gpu": visible_gpus()[device],
        "losses": losses,
        "weights": [p.tolist() for p in model.parameters()],
    }
    name = f"{os.environ['DTRAIN_JOB_ID']}-{os.getpid()}.receipt"
    Path(name).write_text(json.dumps(receipt))
    dist.barrier()
    dist.destroy_process_group()
    return model.module
