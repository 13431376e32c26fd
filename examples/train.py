"""Teaches a small network to tell three spirals apart, with DistributedDataParallel.

An ordinary torchrun script: NCCL if there is a GPU for each rank, else gloo on the CPU.
"""

import argparse
import math
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

ARMS = 3


def spirals(count: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Random points, and the arm that each lies on."""
    arm = torch.randint(ARMS, (count,))
    radius = 0.1 + torch.rand(count)
    angle = 2 * math.pi * (arm / ARMS + radius) + 0.25 * torch.randn(count)
    points = 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)
    return points.to(device), arm.to(device)


def join_group() -> torch.device:
    """Meet the other ranks, and return this rank's device."""
    if dist.is_nccl_available() and torch.cuda.device_count() >= int(
        os.environ["LOCAL_WORLD_SIZE"]
    ):
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def report(step: int, loss: float, accuracy: float, means: torch.Tensor) -> None:
    """Print the means over all ranks."""
    means.copy_(torch.tensor([loss, accuracy]) / dist.get_world_size())
    dist.all_reduce(means)
    if dist.get_rank() == 0:
        print(f"step {step:4}  loss {means[0]:.4f}  accuracy {means[1]:.1%}")


def train(steps: int, lr: float, device: torch.device, means: torch.Tensor) -> None:
    # Each rank draws its own batches; DistributedDataParallel gives all of them rank 0's weights.
    torch.manual_seed(int(os.environ.get("DTRAIN_RANK_SEED", dist.get_rank())))
    layers = [nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, ARMS)]
    model = DistributedDataParallel(nn.Sequential(*layers).to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=lr)

    for step in range(1, steps + 1):
        points, arms = spirals(256, device)
        scores = model(points)
        loss = nn.functional.cross_entropy(scores, arms)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 1 or step % 40 == 0:
            accuracy = (scores.argmax(dim=1) == arms).float().mean()
            report(step, loss.item(), accuracy.item(), means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--lr", type=float, default=0.003)
    args = parser.parse_args()

    device = join_group()
    rank = dist.get_rank()
    print(f"rank {rank} of {dist.get_world_size()} on {device}, over {dist.get_backend()}")

    # This outlives the group: gloo deadlocks at shutdown if its thread is the last to hold it.
    means = torch.zeros(2, device=device)
    train(args.steps, args.lr, device, means)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
