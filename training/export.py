"""Write the trained networks as ONNX files, for any batch and image size."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static
from torch import nn

# Seven-bit weights cannot saturate the 16-bit sums of processors without VNNI.
_QUANTISATION_OPTIONS = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}


class _CalibrationReader(CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.inputs = ({"input": image[None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.inputs, None)


def _trace_network(network: nn.Module, output_names: Sequence[str], path: Path) -> onnx.ModelProto:
    """Return the part of the network's graph that computes `output_names`."""
    first_layer = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    torch.onnx.export(
        network.cpu().eval(),
        (torch.zeros(1, first_layer.in_channels, 64, 64),),
        path,
        input_names=["input"],
        output_names=list(network.OUTPUT_NAMES),
        dynamic_axes={"input": {0: "batch", 2: "rows", 3: "columns"}},
        dynamo=False,
    )
    return onnx.utils.Extractor(onnx.load(path)).extract_model(["input"], list(output_names))


def _store_kernels_as_half(model: onnx.ModelProto) -> None:
    """Halve the file's size; onnxruntime widens the kernels again on loading."""
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 4:
            name = weight.name
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))


def export_networks(networks: dict[str, nn.Module], calibration_images: np.ndarray, output_directory: Path) -> None:
    """Export `screening` (its encoder alone), `context`, `glands`, `seeds` and `scale`.

    `context` and `screening` compute in 8-bit integers; `calibration_images`, which are network input, set the latter's
    ranges.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    graphs = {name: (network, network.OUTPUT_NAMES) for name, network in networks.items()}
    graphs["screening"] = networks["screening"], ("cells", "embeddings")
    graphs["glands"] = networks["glands"], ("glands", "features")
    with tempfile.TemporaryDirectory() as temporary_directory:
        temporary_path = Path(temporary_directory, "network.onnx")
        for name, (network, output_names) in graphs.items():
            model = _trace_network(network, output_names, temporary_path)
            if name == "context":
                quantize_dynamic(model, temporary_path, ["MatMul"], **_QUANTISATION_OPTIONS)
                model = onnx.load(temporary_path)
            elif name == "screening":
                head = [node.name for node in model.graph.node if node.op_type == "Conv"][-1:]
                options = {"activation_type": QuantType.QUInt8, "nodes_to_exclude": head, **_QUANTISATION_OPTIONS}
                quantize_static(model, temporary_path, _CalibrationReader(calibration_images), **options)
                model = onnx.load(temporary_path)
            _store_kernels_as_half(model)
            for node in model.graph.node:
                node.doc_string = ""  # it holds source paths
            onnx.save(model, output_directory / f"{name}.onnx")
