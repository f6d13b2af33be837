"""The convolutional networks. Channel counts are multiples of 16, which onnxruntime runs fastest."""

from torch import Tensor, nn
from torch.nn import functional

CELL_OUTPUT_COUNT = 5
"""For each cell of 16 pixels: three class logits, an epithelium logit, and a logit that the organ is not colon."""


def _build_unit(input_count: int, output_count: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    # An even kernel at stride 2 keeps each output centred on the pixels that it replaces.
    return nn.Sequential(
        nn.Conv2d(input_count, output_count, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(output_count),
        nn.ReLU(inplace=True),
    )


def _upsample_maps(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="nearest")


class _ResidualBlock(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _build_unit(channel_count, channel_count), _build_unit(channel_count, channel_count)[:2]
        )
        nn.init.constant_(self.body[1][1].weight, 0.2)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.relu(maps + self.body(maps))


class GlandNetwork(nn.Module):
    """The first pass: cell outputs and the embeddings behind them; gland and core logits and their features."""

    OUTPUT_NAMES = ("cells", "embeddings", "glands", "features")

    def __init__(self) -> None:
        super().__init__()
        self.down2 = _build_unit(3, 32, 2, 4)
        self.down4 = nn.Sequential(_build_unit(32, 64, 2), _ResidualBlock(64))
        self.down8 = nn.Sequential(_build_unit(64, 128, 2), _ResidualBlock(128), _ResidualBlock(128))
        self.down16 = nn.Sequential(_build_unit(128, 192, 2), _ResidualBlock(192), _ResidualBlock(192))
        self.from16 = _build_unit(192, 128, kernel=1)
        self.up8 = nn.Sequential(_build_unit(128, 64), _ResidualBlock(64))
        self.up4 = nn.Sequential(_build_unit(64, 32), _ResidualBlock(32))
        self.up2 = _build_unit(32, 16)
        self.glands = nn.Conv2d(16, 2, 1)
        self.cells = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(192, CELL_OUTPUT_COUNT, 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        at2 = self.down2(image)
        at4 = self.down4(at2)
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        maps = self.up8(at8 + _upsample_maps(self.from16(at16)))
        maps = self.up4(at4 + _upsample_maps(maps))
        features = self.up2(at2 + _upsample_maps(maps))
        return self.cells(at16), at16, self.glands(features), features


class ScaleNetwork(nn.Module):
    """For a small patch: logits over the pixel sizes, and a logit that it is tissue."""

    OUTPUT_NAMES = ("sizes", "tissue")

    def __init__(self, size_count: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _build_unit(3, 32, 2, 4),
            _build_unit(32, 48, 2),
            _build_unit(48, 48),
            _build_unit(48, 96, 2),
            _ResidualBlock(96),
            _build_unit(96, 128, 2),
        )
        self.sizes = nn.Linear(128, size_count)
        self.tissue = nn.Linear(128, 1)

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(patch).mean((2, 3))
        return self.sizes(features), self.tissue(features)[:, 0]


class SeedNetwork(nn.Module):
    """The change of the gland logits that the seeds require, from the gland network's maps and the seed distances."""

    OUTPUT_NAMES = ("change",)

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.at1 = _build_unit(channel_count, 16)
        self.down2 = nn.Sequential(_build_unit(16, 32, 2), _build_unit(32, 32))
        self.down4 = nn.Sequential(_build_unit(32, 48, 2), _build_unit(48, 48))
        self.down8 = nn.Sequential(_build_unit(48, 48, 2), _ResidualBlock(48))
        self.up4 = _build_unit(48, 32)
        self.up2 = _build_unit(32, 16)
        self.up1 = _build_unit(16, 16)
        self.change = nn.Conv2d(16, 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        at1 = self.at1(maps)
        at2 = self.down2(at1)
        at4 = self.down4(at2)
        maps = self.up4(at4 + _upsample_maps(self.down8(at4)))
        maps = self.up2(at2 + _upsample_maps(maps))
        return 4 * self.change(self.up1(at1 + _upsample_maps(maps)))
