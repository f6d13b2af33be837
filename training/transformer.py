"""The second pass: DINOv2-S (Apache 2.0), refitted to one token for each cell of 16 pixels."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from training.networks import CELL_OUTPUT_COUNT

_DEPTH = 8
_WIDTH = 384
_HEAD_COUNT = 6
_GRID_SIDE = 16
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def download_pretrained() -> Path:
    return Path(hf_hub_download("facebook/dinov2-small", "model.safetensors"))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.projection = nn.Linear(_WIDTH, _WIDTH)
        self.scale1 = nn.Parameter(torch.ones(_WIDTH))
        self.norm2 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.fc1 = nn.Linear(_WIDTH, 4 * _WIDTH)
        self.fc2 = nn.Linear(4 * _WIDTH, _WIDTH)
        self.scale2 = nn.Parameter(torch.ones(_WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.qkv(self.norm1(tokens)).unflatten(2, (3, _HEAD_COUNT, _WIDTH // _HEAD_COUNT))
        attended = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4).unbind())
        tokens = tokens + self.projection(attended.transpose(1, 2).flatten(2)) * self.scale1
        return tokens + self.fc2(functional.gelu(self.fc1(self.norm2(tokens)))) * self.scale2


class ContextNetwork(nn.Module):
    """Cell outputs and their embeddings, for a window of at most 256 pixels a side, all of which each cell sees."""

    OUTPUT_NAMES = ("cells", "embeddings")

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, _WIDTH, 16, 16)
        self.positions = nn.Parameter(torch.zeros(1, _WIDTH, _GRID_SIDE, _GRID_SIDE))
        self.global_token = nn.Parameter(torch.zeros(1, 1, _WIDTH))
        self.blocks = nn.Sequential(*(_Block() for _ in range(_DEPTH)))
        self.norm = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.cells = nn.Conv2d(_WIDTH, CELL_OUTPUT_COUNT, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.patches(image)
        count, _, rows, columns = grid.shape
        positions = self.positions
        if self.training:  # every position must be trained, whatever the crop size
            top, left = (int(torch.randint(_GRID_SIDE - size + 1, ())) for size in (rows, columns))
            positions = positions[:, :, top:, left:]
        tokens = (grid + positions[:, :, :rows, :columns]).flatten(2).transpose(1, 2)
        tokens = self.norm(self.blocks(torch.cat([self.global_token.expand(count, -1, -1), tokens], 1)))
        embeddings = tokens[:, 1:].transpose(1, 2).reshape(count, _WIDTH, rows, columns)
        return self.cells(embeddings), embeddings

    def load_pretrained(self, path: Path) -> None:
        """Initialise from `model.safetensors` of facebook/dinov2-small."""
        source = {name: value.float() for name, value in load_file(path).items()}
        kernel = source["embeddings.patch_embeddings.projection.weight"]
        kernel = functional.interpolate(kernel, (16, 16), mode="bicubic") * (14 / 16) ** 2
        # Fold the conversion from our input (4 * transmittance - 2) to ImageNet's normalisation into the projection.
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (_IMAGENET_MEAN, _IMAGENET_STD))
        bias = source["embeddings.patch_embeddings.projection.bias"] + (kernel * (0.5 - mean) / std).sum((1, 2, 3))
        positions = source["embeddings.position_embeddings"]
        grid = positions[:, 1:].mT.unflatten(2, (37, 37))
        state = self.state_dict() | {
            "patches.weight": kernel / (4 * std),
            "patches.bias": bias,
            "positions": functional.interpolate(grid, (_GRID_SIDE, _GRID_SIDE), mode="bicubic"),
            "global_token": source["embeddings.cls_token"] + positions[:, :1],
        }
        names = {"norm1": "norm1", "norm2": "norm2", "projection": "attention.output.dense"}
        names |= {"fc1": "mlp.fc1", "fc2": "mlp.fc2"}
        for index in range(len(self.blocks)):
            prefix = f"encoder.layer.{index}"
            for number in 1, 2:
                state[f"blocks.{index}.scale{number}"] = source[f"{prefix}.layer_scale{number}.lambda1"]
            for kind in "weight", "bias":
                parts = [source[f"{prefix}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
                state[f"blocks.{index}.qkv.{kind}"] = torch.cat(parts)
                for name, source_name in names.items():
                    state[f"blocks.{index}.{name}.{kind}"] = source[f"{prefix}.{source_name}.{kind}"]
        self.load_state_dict(state)
