"""Run the product with the networks that one split held its patients out of."""

import hashlib
import shelve
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import get_args
from unittest.mock import patch

import numpy as np

from napari_colon.core.network import cell_maps, pixel_size, runtime
from napari_colon.core.slide import Slide
from training import data


def build_slide(image: np.ndarray, pixel_size_um: float | None = None) -> Slide:
    return Slide(np.moveaxis(image, -1, 0), pixel_size_um=pixel_size_um)


def read_split_weights(split: str) -> dict[str, bytes]:
    directory = data.get_weights_directory(split)
    return {name: (directory / f"{name}.onnx").read_bytes() for name in get_args(runtime.Network)}


def iterate_splits(splits: Iterable[str]) -> Iterator[str]:
    """Yield each of `splits` while its networks replace the bundled ones."""
    for split in splits:
        with ExitStack() as stack:
            _substitute_networks(split, stack)
            yield split


def _substitute_networks(split: str, stack: ExitStack) -> None:
    """Patch in the split's weights. Outputs are cached on disk by weights and input, as many slides share tiles."""
    directory = data.OUTPUT_DIRECTORY / split
    weights = read_split_weights(split)
    directory.mkdir(parents=True, exist_ok=True)
    digests = {name: hashlib.sha256(content) for name, content in weights.items()}
    cache = stack.enter_context(shelve.open(directory / "outputs"))  # noqa: SIM115

    def run_cached(network: runtime.Network, batch: np.ndarray) -> list[np.ndarray]:
        digest = digests[network].copy()
        digest.update(np.ascontiguousarray(batch))
        key = f"{digest.hexdigest()} {batch.shape}"
        if key not in cache:
            logits, second_output = runtime.run_network(network, batch)
            # Embeddings, which are large and which the suite does not use, are stored without their channels.
            cache[key] = [logits, second_output if network == "scale" else second_output[:, :0]]
        return cache[key]

    stack.enter_context(patch.object(runtime, "read_weights", weights.__getitem__))
    for module in cell_maps, pixel_size:
        stack.enter_context(patch.object(module, "run_network", run_cached))
    runtime.get_session.cache_clear()
    stack.callback(runtime.get_session.cache_clear)
