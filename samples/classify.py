"""Classifies photos with a pretrained ResNet. It needs PyTorch and timm.

usage: python classify.py FILE_OR_FOLDER_OR_SHARD...

The model gets the very bits that torchvision's usual pipeline would make with Pillow: Resize(256),
CenterCrop(224), ToTensor() and Normalize().
"""

import sys
from collections.abc import Iterator
from typing import Any

import timm
import torch

import grayhound


def load_model(device: str) -> Any:
    return timm.create_model("resnet18.a1_in1k", pretrained=True).to(device).eval()


def logits_of(
    model: Any, sources: Any, device: str, resize_order: str = "auto"
) -> Iterator[tuple[list[str], Any]]:
    """Gives the names and the logits of each batch. Pillow before 13 has the order "horizontal"."""
    for batch in grayhound.batches(
        sources,
        256,
        mode="rgb",
        resize=256,
        crop=224,
        resize_order=resize_order,
        out_layout="chw",
        mean=model.pretrained_cfg["mean"],
        std=model.pretrained_cfg["std"],
        library="torch",
        device=device,
    ):
        with torch.inference_mode():
            logits = model(batch.pixels)
        yield batch.names, logits


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    classes = timm.data.ImageNetInfo()
    for names, logits in logits_of(load_model(device), sys.argv[1:], device):
        for name, best in zip(names, logits.argmax(1).tolist(), strict=True):
            print(f"{name}: {classes.index_to_description(best)}")


if __name__ == "__main__":
    main()
