"""PyTorch's side of the nets benchmark. Each command prints one JSON object."""

import argparse
import gzip
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def read_idx(path: str, header: int) -> Tensor:
    data = gzip.decompress(Path(path).read_bytes())
    return torch.from_numpy(np.frombuffer(data, np.uint8, offset=header).copy())


def read_set(images: str) -> tuple[Tensor, Tensor]:
    labels = images.replace("images-idx3", "labels-idx1")
    return read_idx(images, 16).view(-1, 1, 28, 28) / 255, read_idx(labels, 8).long()


def build(model: str) -> nn.Module:
    if model == "mlp":
        hidden = [nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU()]
        return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(256, 10))
    first = [nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU()]
    second = [nn.Conv2d(10, 20, 5), nn.Dropout(0.5), nn.MaxPool2d(2), nn.ReLU()]
    dense = [nn.Flatten(), nn.Linear(320, 50), nn.ReLU(), nn.Dropout(0.5), nn.Linear(50, 10)]
    return nn.Sequential(*first, *second, *dense)


def run(net: nn.Module, images: Tensor, labels: Tensor, batch: int, epochs: int) -> float:
    """Train with Adam and return the seconds taken."""
    optimizer = torch.optim.Adam(net.parameters(), 0.001, fused=True)
    start = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).split(batch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(images[rows]), labels[rows]).backward()
            optimizer.step()
    return time.perf_counter() - start


def train(args: argparse.Namespace) -> dict[str, Any]:
    images, labels = read_set(args.train)

    def trial(layout: torch.memory_format) -> float:
        net, rows = build(args.model).to(memory_format=layout), 40 * args.batch
        return min(run(net, images[:rows], labels[:rows], args.batch, 1) for _ in range(2))

    # The faster memory layout is found first, which also warms PyTorch up.
    layout = min([torch.contiguous_format, torch.channels_last], key=trial)
    net = build(args.model).to(memory_format=layout)
    seconds = run(net, images, labels, args.batch, args.epochs)
    images, labels = read_set(args.test)
    with torch.no_grad():
        guesses = torch.cat([net.eval()(part).argmax(1) for part in images.split(500)])
    return {"solve_seconds": seconds, "accuracy": (guesses == labels).float().mean().item()}


def multiply(args: argparse.Namespace) -> dict[str, Any]:
    a, b, c = (torch.randn(args.size, args.size) for _ in range(3))
    times = []
    for _ in range(args.times):
        start = time.perf_counter()
        torch.mm(a, b, out=c)
        times.append(time.perf_counter() - start)
    return {"seconds": sorted(times)[len(times) // 2], "version": torch.__version__}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, required=True)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train")
    command.add_argument("model", choices=["cnn", "mlp"])
    command.add_argument("train")
    command.add_argument("test")
    command.add_argument("--batch", type=int, required=True)
    command.add_argument("--epochs", type=int, required=True)
    command.set_defaults(action=train)
    command = commands.add_parser("multiply")
    command.add_argument("size", type=int)
    command.add_argument("times", type=int)
    command.set_defaults(action=multiply)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    print(json.dumps(args.action(args)))


if __name__ == "__main__":
    main()
