"""Sampling weights from a trained network's errors on its own training sheets."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from napari_colon.core.network.cell_maps import EPITHELIUM
from training.fit import DEVICE
from training.sheets import WHITE, SheetPool

_KEPT_QUILT_FRACTION = 0.93
"""The quilts with the most predicted epithelium are dropped: most were cut from glands that the mask omits."""
_QUILT_WEIGHT_FLOOR = 0.015
_MAX_MISSED_FRACTION = 0.5
_MISSED_CARCINOMA_WEIGHT = 0.035
"""The total weight that is added to the carcinoma fields whose epithelium the network misses."""


@torch.no_grad()
def _predict_epithelium(encoder: nn.Module, sheets: np.ndarray) -> np.ndarray:
    batches = torch.from_numpy(sheets[:, :3]).to(DEVICE).split(16)
    return torch.cat([encoder(4 * batch / WHITE - 2)[:, EPITHELIUM] for batch in batches]).sigmoid().cpu().numpy()


def reweight_hard_examples(pool: SheetPool, encoder: nn.Module) -> SheetPool:
    """Favour the stroma that resembles epithelium, and the carcinoma that resembles stroma."""
    weights = pool.weights.copy()
    is_quilt, is_carcinoma = pool.sources == "stroma quilts", pool.sources == "carcinoma"
    fractions = _predict_epithelium(encoder, pool.channels[is_quilt]).mean(axis=(1, 2))
    scores = (_QUILT_WEIGHT_FLOOR + fractions) * (fractions <= np.quantile(fractions, _KEPT_QUILT_FRACTION))
    weights[is_quilt] = weights[is_quilt].sum() * scores / scores.sum()

    sheets = pool.channels[is_carcinoma]
    epithelium = _predict_epithelium(encoder, sheets)
    masks = functional.adaptive_avg_pool2d(torch.from_numpy(sheets[:, 3]) / 255, epithelium.shape[1:]).numpy()
    missed_fractions = (masks * (1 - epithelium)).sum(axis=(1, 2)) / (masks.sum(axis=(1, 2)) + 1)
    scores = np.minimum(missed_fractions, _MAX_MISSED_FRACTION) ** 2
    weights[is_carcinoma] += _MISSED_CARCINOMA_WEIGHT * scores / scores.sum()
    return pool._replace(weights=weights)
