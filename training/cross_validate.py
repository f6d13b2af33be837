"""Train the second pass once for each fold, and score it alone: `python -m training.cross_validate`.

Its cells go through the product's decision rules, at the known pixel size. Existing checkpoints are reused.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import cv2
import numpy as np
import pandas as pd
import torch

from napari_colon.core.network.cell_maps import CLASSES, OUTPUT_COUNT, CellMaps, cover_axis, suppress_glass
from napari_colon.core.network.model import classify_cells
from napari_colon.core.network.normalisation import measure_exposure
from napari_colon.core.network.pooling import compute_block_probabilities
from napari_colon.core.network.tiling import CELL
from napari_colon.core.slide import Window
from training import data
from training.fit import DEVICE
from training.sheets import build_pool
from training.train_tissue import train_context_network
from training.transformer import ContextNetwork
from training.validation import cases
from training.validation.statistics import format_accuracy, format_interval

_CASE_BUILDERS: dict[str, Callable[[str], list[cases.Case]]] = {
    "fields": cases.build_field_cases,
    "restyled": cases.build_restyled_cases,
    "hospital": cases.build_hospital_cases,
    "glandless": cases.build_glandless_cases,
    "organs": cases.build_organ_cases,
}
_get_pool = cache(build_pool)


def load_fold_network(fold: str) -> ContextNetwork:
    """Return the fold's network, after training it if it has no checkpoint."""
    path = data.OUTPUT_DIRECTORY / fold / "second-pass.pt"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(train_context_network(_get_pool().select_training_sheets(fold), 1).state_dict(), path)
    network = ContextNetwork()
    network.load_state_dict(torch.load(path, DEVICE))
    return network.to(DEVICE).eval()


@torch.inference_mode()
def compute_maps(network: ContextNetwork, case: cases.Case) -> CellMaps:
    image = data.scale_image(case.image, case.pixel_size_um / data.FIELD_UM)
    padded = cv2.copyMakeBorder(image, 0, -image.shape[0] % CELL, 0, -image.shape[1] % CELL, cv2.BORDER_REFLECT)
    pixels = measure_exposure(image).normalise_image(padded)
    shape = [size // CELL for size in pixels.shape[1:]]
    logits = np.empty((OUTPUT_COUNT, *shape), np.float32)
    for (top, height), (left, width) in product(*map(cover_axis, shape)):
        window = Window(top, left, height, width)
        crop = pixels[:, *Window(*(CELL * value for value in window)).slices]
        logits[:, *window.slices] = network(torch.from_numpy(crop)[None].to(DEVICE))[0][0].cpu()
    return CellMaps(suppress_glass(logits, pixels), np.ones(shape, bool))


def score_fold(fold: str) -> Iterator[dict[str, object]]:
    network = load_fold_network(fold)
    for section, build_cases in _CASE_BUILDERS.items():
        for case in build_cases(fold):
            maps = compute_maps(network, case)
            result = classify_cells("", maps, None)
            is_carcinoma = np.nan_to_num(compute_block_probabilities(maps)).argmax(-1) == CLASSES.index("carcinoma")
            yield {
                "fold": fold,
                "section": section,
                "label": case.label,
                "group": case.group,
                "predicted": result.label,
                "carcinoma_percent": 100 * is_carcinoma.mean() if result.probabilities else 0,
            }


def report_scores(table: pd.DataFrame) -> Iterator[str]:
    for section, rows in table.groupby("section", sort=False):
        yield f"\n## {section}"
        if rows.label.isin(CLASSES).all():
            yield format_accuracy("pooled", rows)
            yield from (format_accuracy(fold, fold_rows) for fold, fold_rows in rows.groupby("fold"))
        else:
            yield f"area called carcinoma, in percent: {format_interval(rows, 'carcinoma_percent')}"
        yield pd.crosstab(rows.label, rows.predicted).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.cross_validate", description=__doc__)
    parser.add_argument("folds", nargs="*", choices=data.FOLDS, help="all by default")
    torch.manual_seed(0)
    table = pd.DataFrame(row for fold in parser.parse_args().folds or data.FOLDS for row in score_fold(fold))
    print(*report_scores(table), sep="\n")


if __name__ == "__main__":
    main()
