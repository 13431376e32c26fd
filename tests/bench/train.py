"""A small DDP training on gloo that can count its steps, checkpoint, crash and hang."""

import argparse
import os
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

CHECKPOINT = Path("checkpoint.pt")
CHECKPOINT_EVERY = 10
FAULTS = ("crash", "crash", "hang", "crash")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--step-time", type=float, default=0, help="pad each step to this")
    parser.add_argument("--tally", action="store_true", help="add a byte to a file for each step")
    parser.add_argument("--faults", action="store_true")
    parser.add_argument("--timeout", type=float, default=1800, help="of collectives")
    return parser.parse_args()


def suffer(step: int, steps: int) -> None:
    """The faults are evenly spaced, and each strikes once."""
    for number, fault in enumerate(FAULTS, 1):
        mark = Path(f"fault-{number}")
        if step == steps * number // (len(FAULTS) + 1) + 5 and not mark.exists():
            mark.touch()
            if fault == "hang":
                time.sleep(3600)
            raise RuntimeError("a planned crash")


def train(args: argparse.Namespace) -> None:
    layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(4)))
    first = 0
    if args.faults and CHECKPOINT.exists():
        first, weights = torch.load(CHECKPOINT)
        layers.load_state_dict(weights)
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(first, args.steps):
        due = time.monotonic() + args.step_time
        if args.faults and dist.get_rank() == 1:
            suffer(step, args.steps)
        optimizer.zero_grad()
        loss = model(torch.randn(256, 256)).square().mean()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}", flush=True)
        if args.faults and dist.get_rank() == 0 and (step + 1) % CHECKPOINT_EVERY == 0:
            torch.save((step + 1, layers.state_dict()), "draft.pt")
            os.replace("draft.pt", CHECKPOINT)
        if args.tally and dist.get_rank() == 0:
            with open("tally", "ab") as tally:
                tally.write(b".")
        time.sleep(max(due - time.monotonic(), 0))


def main() -> None:
    args = parse_arguments()
    dist.init_process_group("gloo", timeout=timedelta(seconds=args.timeout))
    dist.all_reduce(torch.ones(1))
    if dist.get_rank() == 0:
        Path("reduced_at").write_text(str(time.monotonic()))
    train(args)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
