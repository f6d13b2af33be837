"""Initialise networks from the ONNX weights of release 0.2.0, which never saw the held-out patients."""

import subprocess

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from training.data import ROOT
from training.networks import GlandNetwork, ScaleNetwork, SeedNetwork

_RELEASED_WEIGHTS = "5b9c8ae:src/napari_colon/core/network/weights/{}.onnx"


def _read_layers(name: str) -> list[list[Tensor]]:
    """Return the weight and bias of each convolution and linear layer, in execution order."""
    model = onnx.load_from_string(subprocess.check_output(["git", "show", _RELEASED_WEIGHTS.format(name)], cwd=ROOT))
    tensors = {
        tensor.name.removesuffix(".half"): torch.from_numpy(numpy_helper.to_array(tensor).astype("f4"))
        for tensor in model.graph.initializer
    }
    return [[tensors[key] for key in node.input[1:]] for node in model.graph.node if node.op_type in ("Conv", "Gemm")]


@torch.no_grad()
def _load_units(
    network: nn.Module, parts: list[nn.Module], layers: list[list[Tensor]], batch: Tensor
) -> list[list[Tensor]]:
    """Load the convolution units within `parts`, and return the remaining layers.

    The export folded batch normalisation into the convolutions, so each is set to the identity on `batch`.
    """
    modules = [module for part in parts for module in part.modules()]
    units = [module for module in modules if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d)]
    hooks = []
    for unit, (weight, bias) in zip(units, layers, strict=False):

        def fit_normalisation(module: nn.Module, inputs: tuple[Tensor], bias: Tensor = bias) -> None:
            module.weight.copy_(inputs[0].std((0, 2, 3)))
            module.bias.copy_(inputs[0].mean((0, 2, 3)) + bias)

        unit[0].weight.copy_(weight)
        hooks.append(unit[1].register_forward_pre_hook(fit_normalisation))
    network.train()(batch.cpu())
    for hook in hooks:
        hook.remove()
    return layers[len(units) :]


def _load_layer(module: nn.Module, weight: Tensor, bias: Tensor) -> None:
    module.load_state_dict({"weight": weight, "bias": bias})


@torch.no_grad()
def warm_start_gland_network(network: GlandNetwork, batch: Tensor) -> None:
    for block in network.up8[1], network.up4[1]:  # the release lacks these, so they start as the identity
        block.body[1][1].weight.zero_()
    encoder = [network.down2, network.down4, network.down8, network.down16]
    decoder = [network.from16, network.up8[0], network.up4[0], network.up2]
    (gland_weight, gland_bias), classes = _load_units(network, encoder + decoder, _read_layers("glands"), batch)
    _load_layer(network.glands, gland_weight.expand(2, -1, -1, -1), gland_bias + torch.tensor([0, -2]))
    network.cells[1].weight[:3], network.cells[1].bias[:3] = classes


def warm_start_scale_network(network: ScaleNetwork, batch: Tensor) -> None:
    sizes, tissue = _load_units(network, [network.body], _read_layers("survey"), batch)
    _load_layer(network.sizes, *sizes)
    _load_layer(network.tissue, *tissue)


def warm_start_seed_network(network: SeedNetwork, batch: Tensor) -> None:
    (change,) = _load_units(network, [network], _read_layers("clicks"), batch)
    _load_layer(network.change, *change)
