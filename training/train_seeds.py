"""Train the network that spreads a seed's correction over the error that it lies in."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset

from napari_colon.core.network.seed_refinement import build_seed_input
from training.composition import compute_depth
from training.data import BUNDLED_SPLIT
from training.fit import DEVICE, enable_autocast, fit_networks, generate_batches
from training.networks import GlandNetwork, SeedNetwork
from training.sheets import Kind, SheetPool
from training.warm_start import warm_start_seed_network

_SIDE = 192
_BATCH_SIZE = 12
_STEP_COUNT = 400


@torch.no_grad()
def _collect_errors(network: GlandNetwork, pool: SheetPool, count: int) -> list[tuple[np.ndarray, ...]]:
    """Return the network's logits and features, and the truth, for masked crops on which it errs."""
    examples = []
    for images, targets in generate_batches(pool, _BATCH_SIZE * _SIDE**2, (_SIDE,), 0.35):
        _, _, glands, features = network(images)
        truths = functional.avg_pool2d(targets[:, 0], 2)
        is_masked = (targets[:, 2] <= Kind.NOT_CARCINOMA).flatten(1).all(1)
        is_useful = is_masked & (((glands[:, 0] > 0) != (truths > 0.5)).sum((1, 2)) > 150)
        details = torch.cat([glands[:, :1], features], 1)[is_useful].half().contiguous()
        examples += zip(details.cpu().numpy(), truths[is_useful].cpu().numpy(), strict=True)
        if len(examples) >= count:
            break
    return examples


def _draw_clicks(rng: Generator, predicted_mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Click well inside some of the larger errors, and sometimes anywhere."""
    is_clicked = np.zeros(truth.shape, bool)
    errors, error_count = ndimage.label(predicted_mask != truth)
    depth = compute_depth(np.pad(errors > 0, 1))[1:-1, 1:-1]
    depth = depth * (1 + rng.choice([0.02, 0.5]) * rng.random(depth.shape))
    areas = np.bincount(errors.ravel())[1:] * rng.uniform(0.5, 1, error_count)
    for number in np.argsort(-areas)[: rng.integers(1, 7)] + 1:
        is_clicked.flat[np.argmax(depth * (errors == number))] = True
    if rng.random() < 0.4:
        is_clicked.flat[rng.integers(is_clicked.size, size=rng.integers(1, 10))] = True
    return is_clicked


class _ClickDataset(IterableDataset):
    def __init__(self, examples: list[tuple[np.ndarray, ...]]) -> None:
        self.examples = examples

    def __iter__(self) -> Iterator[tuple[np.ndarray, ...]]:
        rng = np.random.default_rng(torch.initial_seed())
        while True:
            detail, truth = self.examples[rng.integers(len(self.examples))]
            if rng.random() < 0.4:  # on unfamiliar slides whole glands are missed or invented
                drift = cv2.resize(rng.normal(0, 2.5, (4, 4)), truth.shape, interpolation=cv2.INTER_CUBIC)
                detail = np.concatenate([detail[:1] + drift, detail[1:]], dtype=np.float16)
            is_gland = truth > 0.5
            is_clicked = _draw_clicks(rng, detail[0] > 0, is_gland)
            planes, influence = build_seed_input(detail, is_clicked & is_gland, is_clicked & ~is_gland)
            yield planes.astype(np.float16), influence, detail[0], truth, is_clicked


def train_seed_network(gland_network: GlandNetwork, pool: SheetPool, split: str, step_factor: float) -> SeedNetwork:
    step_count = round(step_factor * _STEP_COUNT)
    dataset = _ClickDataset(_collect_errors(gland_network, pool, step_count))
    network = SeedNetwork(len(next(iter(dataset))[0]))
    batches = iter(DataLoader(dataset, _BATCH_SIZE))
    if split == BUNDLED_SPLIT:
        warm_start_seed_network(network, torch.cat([next(batches)[0] for _ in range(4)]).float())

    def compute_loss() -> Tensor:
        planes, influence, logits, truth, is_clicked = (tensor.to(DEVICE).float() for tensor in next(batches))
        with enable_autocast():
            change = network(planes.contiguous(memory_format=torch.channels_last))[:, 0]
        return functional.binary_cross_entropy_with_logits(logits + influence * change, truth, 1 + 20 * is_clicked)

    fit_networks({network: 7e-4}, compute_loss, step_count)
    return network
