"""Fits a line with the settings of config.yaml, and leaves its result in Hydra's output folder."""

import json
from pathlib import Path

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig


@hydra.main(config_path=".", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(0)
    truth = torch.tensor([1.0, -2.0, 3.0], device=device)
    weights = torch.zeros(3, device=device, requires_grad=True)

    for step in range(1, config.steps + 1):
        inputs = torch.randn(64, 3, device=device)
        loss = torch.nn.functional.mse_loss(inputs @ weights, inputs @ truth)
        (gradient,) = torch.autograd.grad(loss, weights)
        weights.data -= config.lr * gradient
        if step % 20 == 0:
            print(f"step {step} loss {loss.item():.4f}")

    folder = Path(HydraConfig.get().runtime.output_dir)
    (folder / "result.json").write_text(json.dumps({"lr": config.lr, "loss": loss.item()}))


if __name__ == "__main__":
    main()
