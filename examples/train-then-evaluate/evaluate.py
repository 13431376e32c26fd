"""Scores a checkpoint of ddp-resume/train_ddp.py on fresh points."""

import argparse

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    args = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    weights = torch.load(args.checkpoint, map_location=device)["model"]["module.weight"].flatten()
    truth = torch.tensor([1.0, -2.0, 3.0], device=device)
    inputs = torch.randn(4096, 3, device=device)
    error = torch.nn.functional.mse_loss(inputs @ weights, inputs @ truth)
    print(f"{args.checkpoint} has a mean squared error of {error.item():.6f}")


if __name__ == "__main__":
    main()
