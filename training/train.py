"""Train and export all the networks: `python -m training.train`.

By default this replaces the package's weights. With `--split fold-1` to `fold-4`, the networks go to build/training for
validation. Those start from random weights, so they need a `--step-factor` of 5 or more.
"""

import argparse

import numpy as np
import torch

from napari_colon.core.network.normalisation import measure_exposure
from training import data
from training.export import export_networks
from training.sheets import build_pool
from training.train_scale import build_patch_pool, train_scale_network
from training.train_seeds import train_seed_network
from training.train_tissue import refine_classifiers, train_context_network, train_gland_network, train_outline_network


def build_calibration_images(split: str) -> np.ndarray:
    """Return training fields as network input, from which the quantised ranges are taken."""
    images = [field.image for field in data.load_fields() if field.patient not in data.get_held_out_groups(split)][::40]
    return np.stack([measure_exposure(image).normalise_image(image) for image in images])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    parser.add_argument("--split", choices=data.SPLITS, default=data.BUNDLED_SPLIT)
    parser.add_argument("--step-factor", type=float, default=1, help="multiplies the number of training steps")
    options = parser.parse_args()
    split, step_factor = options.split, options.step_factor
    torch.manual_seed(0)
    pool = build_pool().select_training_sheets(split)
    patch_pool = build_patch_pool()
    screening, context = train_gland_network(pool, split, step_factor), train_context_network(pool, step_factor)
    glands = train_outline_network(screening, pool, step_factor)
    refine_classifiers(screening, context, pool, step_factor)
    networks = {"screening": screening, "context": context, "glands": glands}
    networks["seeds"] = train_seed_network(glands, pool, split, step_factor)
    networks["scale"] = train_scale_network(patch_pool, split, step_factor)
    (data.OUTPUT_DIRECTORY / split).mkdir(parents=True, exist_ok=True)
    for name, network in networks.items():
        torch.save(network.state_dict(), data.OUTPUT_DIRECTORY / split / f"{name}.pt")
    export_networks(networks, build_calibration_images(split), data.get_weights_directory(split))


if __name__ == "__main__":
    main()
