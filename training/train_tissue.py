"""Train the networks that read tissue: both passes of the classifier, and a copy of the first for outlines."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from training.data import BUNDLED_SPLIT
from training.fit import enable_autocast, fit_networks, generate_batches
from training.hard_examples import reweight_hard_examples
from training.losses import compute_cell_loss, compute_distillation_loss, compute_gland_loss
from training.networks import GlandNetwork
from training.sheets import Kind, SheetPool
from training.transformer import ContextNetwork, download_pretrained
from training.warm_start import warm_start_gland_network

_BATCH_PIXELS = 16 * 128**2


class Stage(NamedTuple):
    step_count: int
    learning_rate: float
    crop_sides: tuple[int, ...]
    """In a small crop every cell sees the border; larger crops teach what the inside of a slide looks like."""
    plain_fraction: float = 0.15
    """The fraction of crops whose geometry alone is changed."""
    cell_loss_weight: float = 1.0
    averaged_fraction: float = 0.0
    """The final fraction of the steps whose weights are averaged. The mean errs less on stroma than the last."""


_CONTEXT_STAGE = Stage(1100, 7e-5, (128, 128, 160, 128, 128, 192), averaged_fraction=0.25)
_GLAND_STAGES = Stage(3000, 8e-4, (128, 160, 128, 192), 0.15, 0.6), Stage(950, 4e-4, (160, 224, 128, 192), 0.35, 0.45)
_OUTLINE_STAGE = Stage(260, 2.5e-4, (160, 224, 192), 0.5, 0.1)
_JOINT_STAGE = Stage(5500, 6e-4, (128, 160, 128, 192), 0.2, averaged_fraction=0.5)
_JOINT_CONTEXT_RATE = 5e-5
_DISTILLATION_WEIGHT = 0.25


def _run_stage(network: GlandNetwork | ContextNetwork, stage: Stage, pool: SheetPool, step_factor: float) -> None:
    batches = generate_batches(pool, _BATCH_PIXELS, stage.crop_sides, stage.plain_fraction)

    def compute_loss() -> Tensor:
        images, targets = next(batches)
        with enable_autocast():
            cells, _, *gland_outputs = network(images)
        loss = stage.cell_loss_weight * compute_cell_loss(cells, targets)
        return loss + compute_gland_loss(gland_outputs[0], cells, targets) if gland_outputs else loss

    fit_networks(
        {network: stage.learning_rate}, compute_loss, round(step_factor * stage.step_count), stage.averaged_fraction
    )


def train_context_network(pool: SheetPool, step_factor: float) -> ContextNetwork:
    network = ContextNetwork()
    network.load_pretrained(download_pretrained())
    _run_stage(network, _CONTEXT_STAGE, pool, step_factor)
    return network


def train_gland_network(pool: SheetPool, split: str, step_factor: float) -> GlandNetwork:
    network = GlandNetwork()
    if split == BUNDLED_SPLIT:
        warm_start_gland_network(network, next(generate_batches(pool, 4 * _BATCH_PIXELS, (128,), 0.15))[0])
    for stage in _GLAND_STAGES:
        _run_stage(network, stage, pool, step_factor)
    return network


def train_outline_network(gland_network: GlandNetwork, pool: SheetPool, step_factor: float) -> GlandNetwork:
    """Fine-tune a copy mostly on masked sheets: unmasked tumour teaches it to include a carcinoma's stroma."""
    network = deepcopy(gland_network)
    is_masked = pool.channels[:, -1, 0, 0] <= Kind.NOT_CARCINOMA
    pool = pool._replace(weights=np.where(is_masked, 1, 0.12) * pool.weights)
    _run_stage(network, _OUTLINE_STAGE, pool, step_factor)
    return network


def refine_classifiers(screening: GlandNetwork, context: ContextNetwork, pool: SheetPool, step_factor: float) -> None:
    """Train both passes on the same batches, with hard examples, and distil their ensemble into the first's encoder."""
    encoder = nn.Sequential(screening.down2, screening.down4, screening.down8, screening.down16, screening.cells)
    stage = _JOINT_STAGE
    batches = generate_batches(
        reweight_hard_examples(pool, encoder), _BATCH_PIXELS, stage.crop_sides, stage.plain_fraction
    )

    def compute_loss() -> Tensor:
        images, targets = next(batches)
        with enable_autocast():
            first_cells, second_cells = encoder(images), context(images)[0]
        distillation_loss = compute_distillation_loss(first_cells, (first_cells + second_cells) / 2)
        label_loss = compute_cell_loss(first_cells, targets) + compute_cell_loss(second_cells, targets)
        return label_loss + _DISTILLATION_WEIGHT * distillation_loss

    learning_rates = {encoder: stage.learning_rate, context: _JOINT_CONTEXT_RATE}
    fit_networks(learning_rates, compute_loss, round(step_factor * stage.step_count), stage.averaged_fraction)
