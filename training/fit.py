"""The optimisers and the training loop that all the networks share."""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import cycle

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import AveragedModel

from training.augment import augment_sheets
from training.sheets import SheetPool
from training.transformer import ContextNetwork

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_BATCHES_PER_CHUNK = 4
_LOG_INTERVAL = 100
_WARM_UP_STEPS = 150
_AVERAGING_INTERVAL = 10


def enable_autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def generate_batches(
    pool: SheetPool, pixel_count: int, sides: tuple[int, ...], plain_fraction: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield augmented batches of about `pixel_count` pixels. In `plain_fraction` of them only the geometry changes."""
    sheets, weights = (torch.from_numpy(array).to(DEVICE) for array in (pool.channels, pool.weights))

    def generate_for_side(side: int) -> Iterator[tuple[Tensor, Tensor]]:
        size = pixel_count // side**2
        while True:
            indices = torch.multinomial(weights, size * _BATCHES_PER_CHUNK, replacement=True)
            images, targets = augment_sheets(sheets[indices], side, plain_fraction)
            order = torch.randperm(len(images), device=DEVICE)
            images = images[order].contiguous(memory_format=torch.channels_last)
            yield from zip(images.split(size), targets[order].split(size), strict=True)

    return map(next, cycle([generate_for_side(side) for side in sides]))


class ConvolutionMuon(Optimizer):
    """Muon for convolution kernels: momentum, orthogonalised by a Newton-Schulz iteration, batched by kernel shape."""

    def __init__(self, kernels: list[nn.Parameter], learning_rate: float) -> None:
        shapes = dict.fromkeys(kernel.shape for kernel in kernels)
        groups = [{"params": [kernel for kernel in kernels if kernel.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": learning_rate, "momentum": 0})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            kernels = group["params"]
            gradient = torch.stack([kernel.grad for kernel in kernels]).flatten(2)
            group["momentum"] = 0.95 * group["momentum"] + gradient
            update = gradient.add_(group["momentum"], alpha=0.95)
            update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-7)
            for _ in range(5):
                gram = update @ update.mT
                polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                update = torch.baddbmm(update, polynomial, update, beta=3.4445)
            step_size = 0.2 * group["lr"] * max(update.shape[1:]) ** 0.5
            for kernel, change in zip(kernels, update, strict=True):
                kernel.mul_(1 - 0.1 * group["lr"]).sub_(change.view(kernel.shape), alpha=step_size)


def _build_optimisers(network: nn.Module, learning_rate: float) -> list[Optimizer]:
    if isinstance(network, ContextNetwork):  # pretrained: the learning rate decays towards the input
        layers = [[*network.patches.parameters(), network.positions, network.global_token]]
        layers += [list(block.parameters()) for block in network.blocks]
        groups = [{"params": layer, "lr": learning_rate * 0.88**index} for index, layer in enumerate(reversed(layers))]
        groups.append({"params": [*network.norm.parameters(), *network.cells.parameters()], "lr": 1e-3})
        return [torch.optim.AdamW(groups, weight_decay=0.02, fused=True)]
    kernels = [
        parameter for parameter in network.parameters() if parameter.ndim == 4 and min(parameter.shape[:2]) >= 16
    ]
    others = [parameter for parameter in network.parameters() if not any(parameter is kernel for kernel in kernels)]
    return [ConvolutionMuon(kernels, learning_rate), torch.optim.AdamW(others, lr=learning_rate, fused=True)]


def fit_networks(
    learning_rates: dict[nn.Module, float],
    compute_loss: Callable[[], Tensor],
    step_count: int,
    averaged_fraction: float = 0.0,
) -> None:
    """Minimise `compute_loss`. Each network's learning rate warms up and then falls linearly to zero.

    The networks end with the mean of their weights over the last `averaged_fraction` of the steps.
    """
    torch.backends.cudnn.benchmark = True
    networks = nn.ModuleList(learning_rates).to(DEVICE, memory_format=torch.channels_last).train()
    optimisers = [optimiser for item in learning_rates.items() for optimiser in _build_optimisers(*item)]
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    average = AveragedModel(networks, use_buffers=True, avg_fn=_update_mean)
    start_time = time.monotonic()
    for step in range(1, step_count + 1):
        progress = (step - 1) / step_count
        loss = compute_loss()
        loss.backward()
        for network in networks:
            nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        for group, peak_rate in groups:
            group["lr"] = peak_rate * min(step / _WARM_UP_STEPS, 1, 1.25 * (1 - progress))
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        if progress > 1 - averaged_fraction and step % _AVERAGING_INTERVAL == 0:
            average.update_parameters(networks)
        if step % _LOG_INTERVAL == 0:
            print(f"step {step}: loss {loss.item():.3f}, {time.monotonic() - start_time:.0f} s", file=sys.stderr)
    if average.n_averaged:
        networks.load_state_dict(average.module.state_dict())
    networks.eval()


def _update_mean(mean: Tensor, value: Tensor, count: Tensor) -> Tensor:
    """Unlike PyTorch's default on a GPU, this accepts the integer buffers of batch normalisation."""
    return mean + (value - mean) / (count + 1)
