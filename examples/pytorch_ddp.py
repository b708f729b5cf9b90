"""Train a classifier with PyTorch's DistributedDataParallel, and resume at the exact step.

    torchrun --nproc-per-node 2 examples/pytorch_ddp.py DATASET --label NAME --checkpoint state.pt

The label is a string. Run the same command again to resume, with 1, 2, 4 or 8 processes. Each
takes a GPU, or the CPU where there is none. It needs no TensorFlow.
"""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn

import tfreader


def join_the_others() -> torch.device:
    if not torch.cuda.is_available():
        distributed.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    distributed.init_process_group("nccl")
    return device


def save(parts: dict, path: Path) -> None:
    unfinished = path.with_suffix(".new")
    torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
    os.replace(unfinished, path)


def train(args: argparse.Namespace, device: torch.device) -> None:
    options = {"label": args.label, "features": args.features, "stack": True, "normalize": True}
    # With `remainder` set, an epoch has the same steps on one rank as on several.
    reader = tfreader.Reader(args.dataset, "train", args.batch_size, remainder="drop", **options)
    batches = reader.torch(epochs=args.epochs)  # this rank's share of each batch

    torch.manual_seed(0)
    layers = nn.Linear(len(reader.columns), 32), nn.Tanh(), nn.Linear(32, len(reader.classes))
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    parts = {"model": model.module, "optimizer": optimizer, "batches": batches}
    if args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, map_location=device).items():
            parts[name].load_state_dict(state)
    rank, start = distributed.get_rank(), batches.state_dict()["step"]
    print(f"rank {rank} starts at step {start} on {next(model.parameters()).device}", flush=True)

    for step, (features, labels) in enumerate(batches, start + 1):
        loss = nn.functional.cross_entropy(model(features.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and (step % args.save_every == 0 or step == len(batches)):
            save(parts, args.checkpoint)
            print(f"saved step {step}, loss {loss.item():.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--label", required=True)
    parser.add_argument("--features", nargs="+", help="names or globs; the default is all")
    parser.add_argument("--checkpoint", type=Path, required=True, help="a file that all ranks see")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    train(parser.parse_args(), join_the_others())
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
