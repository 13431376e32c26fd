"""Fits a line with DistributedDataParallel, saves checkpoints, and goes on from one."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

TRUTH = torch.tensor([[1.0], [-2.0], [3.0]])


def join_group() -> torch.device:
    """Meet the other ranks, and return this rank's device."""
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def save(folder: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """Write under another name first, so that half a checkpoint is never the newest."""
    state = {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, folder / "partial")
    (folder / "partial").replace(folder / f"step-{step}.pt")


def restore(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Return the number of steps that are done."""
    state = torch.load(path, map_location="cpu")
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    print(f"resumed after step {state['step']}")
    return int(state["step"])


def train(args: argparse.Namespace, model: nn.Module, device: torch.device) -> None:
    rank, world_size = dist.get_rank(), dist.get_world_size()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.5)
    done = restore(args.resume_from, model, optimizer) if args.resume_from else 0

    for step in range(done + 1, args.steps + 1):
        if step == args.crash_at and not done and rank == world_size - 1:
            raise RuntimeError("crashing on purpose, as --crash-at asks")
        torch.manual_seed(step * world_size + rank)  # a resumed run draws the same batches
        inputs = torch.randn(64, 3)
        loss = nn.functional.mse_loss(model(inputs.to(device)), (inputs @ TRUTH).to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and step % 20 == 0:
            print(f"step {step} loss {loss.item():.4f}")
            save(args.out, step, model, optimizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--out", type=Path, required=True, help="the folder for checkpoints")
    parser.add_argument("--resume-from", type=Path, help="a checkpoint")
    parser.add_argument("--crash-at", type=int, help="fail at this step, unless resumed")
    args = parser.parse_args()

    device = join_group()
    model = DistributedDataParallel(nn.Linear(3, 1, bias=False).to(device))
    train(args, model, device)
    weights = model.module.weight.flatten().tolist()
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} on {device} learned {weights}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
