"""Fits a line with Lightning, which takes dtrain's ranks for torchrun's and starts none itself."""

import argparse
import os

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

TRUTH = torch.tensor([[1.0], [-2.0], [3.0]])


class Line(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 1, bias=False)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, targets = batch
        loss = nn.functional.mse_loss(self.layer(inputs), targets)
        if self.global_step % 20 == 0:
            self.print(f"step {self.global_step} loss {loss.item():.4f}")
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)

    def on_train_end(self) -> None:
        weights = self.layer.weight.flatten().tolist()
        rank, world_size = self.global_rank, self.trainer.world_size
        print(f"rank {rank} of {world_size} on {self.device} learned {weights}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, help="the folder for checkpoints")
    args = parser.parse_args()

    lightning.seed_everything(0)  # every rank makes the same data, and Lightning deals it out
    inputs = torch.randn(4096, 3)
    trainer = lightning.Trainer(
        strategy="ddp",
        # Lightning insists that these two agree with the ranks that were started.
        devices=int(os.environ["LOCAL_WORLD_SIZE"]),
        num_nodes=int(os.environ["GROUP_WORLD_SIZE"]),
        max_epochs=4,
        default_root_dir=args.out,
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(Line(), DataLoader(TensorDataset(inputs, inputs @ TRUTH), batch_size=64))


if __name__ == "__main__":
    main()
