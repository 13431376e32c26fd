"""Fits a line with Accelerate. dtrain starts the ranks, so it needs no launcher or config file."""

import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

TRUTH = torch.tensor([[1.0], [-2.0], [3.0]])


def main() -> None:
    accelerator = Accelerator(cpu=not torch.cuda.is_available())

    torch.manual_seed(0)  # every rank makes the same data, and Accelerate deals it out
    points = torch.randn(16384, 3)
    loader = DataLoader(TensorDataset(points, points @ TRUTH), batch_size=64)
    layer = nn.Linear(3, 1, bias=False)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.01)
    model, optimizer, loader = accelerator.prepare(layer, optimizer, loader)

    for step, (inputs, targets) in enumerate(loader):
        loss = nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()
        if step % 20 == 0:
            accelerator.print(f"step {step} loss {loss.item():.4f}")

    weights = layer.weight.flatten().tolist()
    rank, world_size = accelerator.process_index, accelerator.num_processes
    print(f"rank {rank} of {world_size} on {accelerator.device} learned {weights}")
    accelerator.wait_for_everyone()
    accelerator.end_training()


if __name__ == "__main__":
    main()
