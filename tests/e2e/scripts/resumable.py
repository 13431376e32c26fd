"""DDP with momentum that saves every step, and waits to be killed at the steps in --pause."""

import argparse
import hashlib
import os
import signal

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("folder")
parser.add_argument("--resume")
parser.add_argument("--pause", type=int, nargs="*", default=[])
args = parser.parse_args()

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
first = 0
if args.resume:
    saved = torch.load(args.resume)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    first = saved["step"] + 1

attempt = int(os.environ["DTRAIN_ATTEMPT"])
for step in range(first, 20):
    if args.pause[attempt : attempt + 1] == [step] and rank == attempt % 2:
        print(f"attempt {attempt} pauses in process {os.getpid()}.")
        signal.pause()
    torch.manual_seed(100 * step + rank)
    batch = torch.randn(16, 8)
    optimizer.zero_grad()
    (model(batch) - batch.sum(1, keepdim=True)).square().mean().backward()
    optimizer.step()
    if rank == 0:
        os.makedirs(args.folder, exist_ok=True)
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
        torch.save(state, f"{args.folder}/{step}.pt")
    dist.barrier()

if rank == 0:
    weights = b"".join(p.detach().numpy().tobytes() for p in model.parameters())
    print(f"weights {hashlib.sha256(weights).hexdigest()} from step {first}")
dist.destroy_process_group()
