"""Random changes of geometry, section, stain and optics, applied to whole batches on PyTorch's default device.

Images are (image, channel, row, column) optical densities until `normalise_batch` turns them into network input.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from napari_colon.core.network.normalisation import GAIN_RANGE, GLASS_DENSITY, TARGET_DENSITY
from training.sheets import WHITE, Kind

_HAEMATOXYLIN = (0.65, 0.70, 0.29)  # Ruifrok and Johnston's stain vectors
_EOSIN = (0.07, 0.99, 0.11)


def draw_uniform(count: int, low: float, high: float, channel_count: int = 1) -> Tensor:
    return torch.empty(count, channel_count, 1, 1).uniform_(low, high)


def draw_log_uniform(count: int, low: float, high: float) -> Tensor:
    return draw_uniform(count, math.log(low), math.log(high)).exp()


def draw_flags(count: int, probability: float) -> Tensor:
    return draw_uniform(count, 0, 1) < probability


def draw_smooth_noise(images: Tensor, period: int, channel_count: int = 1) -> Tensor:
    side = images.shape[-1]
    noise = torch.randn(len(images), channel_count, side // period + 2, side // period + 2)
    return functional.interpolate(noise, (side, side), mode="bilinear")


def _draw_line_distance(images: Tensor) -> Tensor:
    """Return each pixel's signed distance from a random line, in half image sides."""
    count = len(images)
    angle = draw_uniform(count, 0, 2 * math.pi)
    angle = torch.where(draw_flags(count, 0.4), (angle / (math.pi / 2)).floor() * (math.pi / 2), angle)
    axis = torch.linspace(-1, 1, images.shape[-1])
    distance = axis[:, None] * angle.sin() + axis * angle.cos() - draw_uniform(count, 0, 0.6)
    return distance + 0.2 * draw_flags(count, 0.5) * draw_smooth_noise(images, 48)


def _select_subset(images: Tensor, fraction: float) -> Tensor:
    return torch.randperm(len(images))[: math.ceil(fraction * len(images))]


def apply_to_subset(images: Tensor, fraction: float, transform: Callable[[Tensor], Tensor]) -> None:
    subset = _select_subset(images, fraction)
    images[subset] = transform(images[subset])


def _mix_channels(matrices: Tensor, images: Tensor) -> Tensor:
    return (matrices @ images.flatten(2)).view_as(images)


def _compute_frequencies(images: Tensor) -> tuple[Tensor, Tensor]:
    side = images.shape[-1]
    return torch.fft.fftfreq(side)[:, None], torch.fft.rfftfreq(side)[None]


def _filter_images(images: Tensor, response: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(images) * response, images.shape[-2:])


def blur_images(images: Tensor, sigma: Tensor | float) -> Tensor:
    return _filter_images(images, (-2 * (math.pi * sigma * torch.hypot(*_compute_frequencies(images))) ** 2).exp())


def _apply_unsharp_mask(images: Tensor, sigma: Tensor | float, amount: Tensor) -> Tensor:
    return images + amount * (images - blur_images(images, sigma))


def convert_to_density(images: Tensor) -> Tensor:
    return (WHITE / (images.clamp(0, 255) + 1)).log()


def crop_sheets(sheets: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Return the densities and the targets of a rotated, mirrored, scaled and distorted crop of each sheet."""
    count, sheet_side = len(sheets), sheets.shape[-1]
    scale = side / sheet_side * (0.5 * (torch.rand(count) + torch.rand(count) - 1.04)).exp()
    angle = 2 * math.pi * torch.rand(count)
    angle = torch.where(torch.rand(count) < 0.6, (angle / (math.pi / 2)).floor() * (math.pi / 2), angle)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    aspect = draw_log_uniform(count, 0.82, 1.15).flatten()
    is_cauterised = (sheets[:, -1, 0, 0] == Kind.GLANDLESS) & (torch.rand(count) < 0.12)  # heat elongates the nuclei
    elongation = torch.where(is_cauterised, draw_log_uniform(count, 1.5, 4).flatten(), 1)
    stretch = torch.stack([aspect * torch.randn(count).sign() / elongation, 1 / aspect], 1) * scale[:, None]
    offset = (2 * torch.rand(count, 2) - 1) * (1 - 0.9 * scale).clamp(min=0.05)[:, None]
    axis = (torch.arange(side) + 0.5) * 2 / side - 1
    linear = (stretch[..., None] * rotation)[:, None, None]
    grid = linear[..., 0] * axis[:, None] + linear[..., 1] * axis[:, None, None] + offset[:, None, None]
    grid += (0.025 * draw_flags(count, 0.3) * draw_smooth_noise(grid[..., 0], 40, 2)).permute(0, 2, 3, 1)
    options = {"padding_mode": "reflection", "align_corners": False}
    half = count // 3
    images = torch.cat(
        [
            functional.grid_sample(sheets[:half, :3].float(), grid[:half], "bilinear", **options),
            functional.grid_sample(sheets[half:, :3].float(), grid[half:], "bicubic", **options),
        ]
    )
    targets = functional.grid_sample(sheets[:, 3:].float(), grid, "nearest", **options)
    targets[:, :2] /= 255
    return convert_to_density(images), targets


def change_sections(images: Tensor, targets: Tensor) -> None:
    """Simulate blue mucin, crypts cut along their wall, loose stroma and thick sections, in place."""
    gland, kind = targets[:, :1], targets[:, 2:]
    is_mucosa = (gland > 0.5) & (kind != Kind.UNMASKED_CARCINOMA) | (kind == Kind.UNMASKED_BENIGN)

    subset = _select_subset(images, 0.14)
    grey = blur_images(images[subset].mean(1, keepdim=True), 1.0)
    mucin = (1 - grey / draw_uniform(len(subset), 0.6, 1.1)).clamp(0, 1) * (grey / 0.15).clamp(0, 1)
    mucin *= blur_images(is_mucosa[subset].float(), 1.5) * (1 + 0.25 * draw_smooth_noise(grey, 4))
    colour = torch.tensor(_HAEMATOXYLIN).view(3, 1, 1) + draw_uniform(len(subset), -0.1, 0.15, 3)
    images[subset] += mucin * colour * draw_uniform(len(subset), 0.5, 2.6)

    subset = _select_subset(images, 0.1)
    is_crypt = (gland[subset] > 0.5) & (kind[subset] == Kind.BENIGN) & (draw_smooth_noise(images[subset], 48) > 0.2)
    wall = torch.maximum(images[subset], 0.85 * images[subset].roll((8, 6), (2, 3)))
    images[subset] = torch.where(is_crypt, wall, images[subset])

    # Thin strands of stroma between empty spaces, as in oedema, retraction clefts and alveoli.
    is_stroma = (gland < 0.5) & ((kind <= Kind.NOT_CARCINOMA) | (kind == Kind.GLANDLESS))
    subset = _select_subset(images, 0.1)
    noise = blur_images(torch.randn_like(gland[subset]), draw_log_uniform(len(subset), 3, 14))
    excess = noise.abs() / noise.std((2, 3), keepdim=True) - draw_uniform(len(subset), 0.25, 1.3)
    is_empty = (excess > 0) & is_stroma[subset]
    images[subset] *= 1 - blur_images(is_empty.float(), 0.7).clamp(0, 1)

    def thicken_section(batch: Tensor) -> Tensor:
        layer = blur_images(batch.roll((2, 1), (2, 3)), draw_uniform(len(batch), 0.7, 2))
        return batch.lerp(layer, draw_uniform(len(batch), 0.25, 0.55))

    apply_to_subset(images, 0.13, thicken_section)


def _transfer_sharpness(images: Tensor) -> Tensor:
    """Give each image its neighbour's power spectrum at high frequencies, which is a signature of the camera."""
    radius = torch.hypot(*_compute_frequencies(images))
    bands = (1 - (radius.clamp(0.08, 0.5) - torch.linspace(0.08, 0.5, 5)[:, None, None]).abs() / 0.105).clamp(min=0)
    power = torch.fft.rfft2(images.mean(1)).abs().square() * (radius > 0.04)
    levels = (power.flatten(1) @ bands.flatten(1).T + 1e-3).log() / 2
    levels = levels - levels[:, :1]
    gains = (levels.roll(1, 0) - levels).clamp(-1.3, 0.9)
    return _filter_images(images, (gains @ bands.flatten(1)).exp().view(-1, 1, *radius.shape))


def _transfer_colours(images: Tensor) -> Tensor:
    """Give each image the mean and covariance of its neighbour's densities."""
    pixels = images[..., ::4, ::4].flatten(2)
    mean = pixels.mean(2, keepdim=True)
    covariance = (pixels - mean) @ (pixels - mean).mT / pixels.shape[2] + 3e-4 * torch.eye(3)
    order = [1, 0, 2]  # green first, as it carries most of the contrast
    spread = torch.linalg.cholesky_ex(covariance[:, order][:, :, order])[0][:, order]
    matrices = spread.roll(1, 0) @ torch.linalg.inv_ex(spread)[0]
    transferred = _mix_channels(matrices, images - mean[..., None]) + mean.roll(1, 0)[..., None]
    is_dense = mean.mean(1)[..., None, None] > 0.4  # matching moments would tint glass
    return torch.where(is_dense & is_dense.roll(1, 0), transferred, images)


def _draw_stain_bases(count: int) -> Tensor:
    """Return two plausible stain colours and their normal, as the columns of each matrix."""
    stains = torch.tensor([_HAEMATOXYLIN, _EOSIN]) + 0.07 * torch.randn(count, 2, 3)
    stains[:, 1, 0] += 0.08
    stains[:, 1, 2] += 0.45 * torch.rand(count)
    stains = stains.abs()
    normal = torch.linalg.cross(stains[:, 0], stains[:, 1])
    return functional.normalize(torch.cat([stains, normal[:, None]], 1), dim=2).mT


def _change_stains(images: Tensor) -> Tensor:
    count = len(images)
    amounts = _mix_channels(torch.linalg.inv_ex(_draw_stain_bases(count))[0], images)
    is_unmixed = draw_flags(count, 0.35)  # a cube is rendered from its two stains alone
    residual = draw_uniform(count, 0, 1.3) * ~is_unmixed
    weights = torch.cat([draw_log_uniform(count, 0.65, 1.3), draw_log_uniform(count, 0.45, 2.1), residual], 1)
    return _mix_channels(_draw_stain_bases(count), torch.where(is_unmixed, amounts.relu(), amounts) * weights)


def _colour_by_darkness(images: Tensor) -> Tensor:
    """Make pale structures pink and dark ones purple."""
    grey = images.mean(1, keepdim=True).relu()
    knee = draw_uniform(len(images), 0.3, 1.2)
    amounts = torch.cat([1.1 * grey * grey, 1.4 * grey * knee, 0 * grey], 1) / (grey + knee)
    return images.lerp(_mix_channels(_draw_stain_bases(len(images)), amounts), 0.75)


def _distort_colours(images: Tensor) -> Tensor:
    """Apply a random smooth mapping of colours that leaves glass unchanged."""
    count = len(images)
    bias = torch.randn(count, 6, 1)
    hidden = (torch.randn(count, 6, 3) @ images.flatten(2) + bias).tanh() - bias.tanh()
    weights = 0.05 * torch.randn(count, 3, 6) + 0.08 * torch.randn(count, 1, 6)
    return images + (weights @ hidden).view_as(images)


def _change_local_contrast(images: Tensor) -> Tensor:
    return _apply_unsharp_mask(images, draw_uniform(len(images), 2, 8), draw_uniform(len(images), -0.35, 0.5))


def change_colours(images: Tensor) -> Tensor:
    """Exchange sharpness and colours among the sources, so that neither is a cue; then change stain and tone."""
    count = len(images)
    apply_to_subset(images, 0.4, _transfer_sharpness)
    apply_to_subset(images, 0.45, _transfer_colours)
    apply_to_subset(images, 0.7, _change_stains)
    apply_to_subset(images, 0.2, _colour_by_darkness)
    apply_to_subset(images, 0.3, _distort_colours)
    apply_to_subset(images, 0.15, _change_local_contrast)
    saturation = draw_log_uniform(count, 0.5, 1.4)[..., 0]
    images = _mix_channels(saturation * torch.eye(3) + (1 - saturation) / 3 + 0.035 * torch.randn(count, 3, 3), images)
    contrast = draw_log_uniform(count, 0.65, 1.45)
    return (images.clamp(min=1e-3) / TARGET_DENSITY) ** contrast * TARGET_DENSITY * draw_log_uniform(count, 0.55, 1.25)


def add_artefacts(images: Tensor, targets: Tensor) -> None:
    """Add seams, glass, folds, cautery, blur, ink and labels, in place."""
    no_gland = torch.tensor([0.0, 0.0, Kind.GLANDLESS]).view(3, 1, 1)

    def replace_region(subset: Tensor, region: Tensor, new_images: Tensor, new_targets: Tensor = no_gland) -> None:
        images[subset] = torch.where(region, new_images, images[subset])
        targets[subset] = torch.where(region, new_targets, targets[subset])

    subset = _select_subset(images, 0.3)
    is_glandless = targets[subset, 2:] == Kind.GLANDLESS
    batch = images[subset]
    fold = batch + batch.flip(2, 3) * (_draw_line_distance(batch).abs() < draw_uniform(len(batch), 0.1, 0.6))
    row_frequency, column_frequency = _compute_frequencies(batch)
    angle = draw_uniform(len(batch), 0, math.pi)
    along = (row_frequency * angle.sin() + column_frequency * angle.cos()) * draw_uniform(len(batch), 1, 3.5)
    cautery = _filter_images(batch, (-2 * (math.pi * along) ** 2).exp()) * draw_uniform(len(batch), 1, 1.6)
    blurred = blur_images(batch, draw_uniform(len(batch), 1, 3))
    choice = draw_uniform(len(batch), 0, 1)
    images[subset] = torch.where(
        is_glandless, torch.where(choice < 0.35, fold, torch.where(choice < 0.7, cautery, blurred)), batch
    )

    subset = _select_subset(images, 0.22)  # a seam with other tissue keeps the class map local
    replace_region(subset, _draw_line_distance(images[subset]) > 0, images[subset.roll(1)], targets[subset.roll(1)])
    subset = _select_subset(images, 0.05)
    replace_region(subset, _draw_line_distance(images[subset]) > 0, 0.01 * torch.randn_like(images[subset]))
    subset = _select_subset(images, 0.05)  # a narrow fragment on glass
    is_glass = (_draw_line_distance(images[subset]) + 0.3).abs() > draw_uniform(len(subset), 0.35, 0.8)
    replace_region(subset, is_glass, 0.01 * torch.randn_like(images[subset]))
    subset = _select_subset(images, 0.012)
    blurred = blur_images(images[subset], draw_uniform(len(subset), 4, 9))
    replace_region(subset, _draw_line_distance(blurred) > -0.8, blurred)

    subset = _select_subset(images, 0.025)
    batch = images[subset]
    ink = draw_uniform(len(subset), 0.3, 2.6, 3) * (1 + 0.15 * draw_smooth_noise(batch, 8))
    ink += batch * draw_flags(len(subset), 0.4) * 0.4
    replace_region(subset, _draw_line_distance(batch).abs() < draw_uniform(len(subset), 0.1, 1), ink)


def _compress_images(images: Tensor) -> Tensor:
    """Subsample chroma and quantise the luminance's 8 x 8 cosine transform, as JPEG does."""
    count, _, side, _ = images.shape
    transmittance = (-images).exp()
    luminance = transmittance.mean(1, keepdim=True)
    chroma = functional.interpolate(
        functional.avg_pool2d(transmittance - luminance, 2), scale_factor=2.0, mode="bilinear"
    )
    index = torch.arange(8.0)
    basis = functional.normalize((math.pi * index[:, None] * (index + 0.5) / 8).cos(), dim=1)
    transform = torch.kron(torch.eye(side // 8), basis)
    step = (2 + index[:, None] + index).repeat(side // 8, side // 8) * draw_log_uniform(count, 0.003, 0.025)
    luminance = transform.T @ ((transform @ luminance @ transform.T / step).round() * step) @ transform
    return -(luminance + chroma).clamp(min=1 / WHITE).log()


def _overstain_images(images: Tensor) -> Tensor:
    """Simulate a section so dense that stray light limits its contrast, so that darkness does not imply a fold."""
    count = len(images)
    stray_light = draw_log_uniform(count, 0.02, 0.16) * draw_log_uniform(count * 3, 0.5, 2).view(count, 3, 1, 1)
    density = blur_images(images, draw_uniform(count, 0, 1.2)).relu() * draw_uniform(count, 2, 5)
    return -(stray_light + (1 - stray_light) * (-density).exp()).log()


def degrade_images(images: Tensor) -> None:
    """Simulate another lens, camera and file format, in place."""

    def sharpen_images(batch: Tensor) -> Tensor:
        return _apply_unsharp_mask(batch, 1.0, draw_uniform(len(batch), 0.2, 1.1))

    def add_noise(batch: Tensor) -> Tensor:
        transmittance = (-batch).exp() + torch.randn_like(batch) * draw_uniform(len(batch), 0.004, 0.025)
        return -transmittance.clamp(min=1 / WHITE).log()

    apply_to_subset(images, 0.3, lambda batch: blur_images(batch, draw_uniform(len(batch), 0.3, 1.1)))
    apply_to_subset(images, 0.15, sharpen_images)
    apply_to_subset(images, 0.15, add_noise)
    apply_to_subset(images, 0.25, _compress_images)


def normalise_batch(images: Tensor) -> Tensor:
    """Return network input. Half the exposures are not the crop's own, as for a small part of a large slide."""
    count = len(images)
    pixels = images[..., ::4, ::4].flatten(2)
    palest = pixels[:, 1].topk(pixels.shape[2] // 100, largest=False).indices
    white = pixels.gather(2, palest[:, None].expand(-1, 3, -1)).mean(2, keepdim=True) * draw_flags(count, 0.55)[..., 0]
    grey = (pixels - white).mean(1)
    median = torch.where(grey > GLASS_DENSITY, grey, torch.nan).nanmedian(1).values.nan_to_num(TARGET_DENSITY)
    gain = (TARGET_DENSITY / median).clamp(*GAIN_RANGE).view(-1, 1, 1, 1) ** draw_uniform(count, 0.3, 2).clamp(max=1)
    tint = 0.04 * torch.randn(count, 1, 1, 1) + 0.025 * torch.randn(count, 3, 1, 1) + 0.01
    density = (images - white[..., None] + tint).clamp(min=-0.03)
    return 4 * (-density * gain * draw_log_uniform(count, 0.75, 1.35)).exp() - 2


def augment_sheets(sheets: Tensor, side: int, plain_fraction: float) -> tuple[Tensor, Tensor]:
    """Return network input and targets (gland, core, kind) for one crop of each sheet."""
    with torch.device(sheets.device):
        images, targets = crop_sheets(sheets, side)
        plain = _select_subset(images, plain_fraction)
        plain_images, plain_targets = images[plain], targets[plain]
        change_sections(images, targets)
        images = change_colours(images)
        apply_to_subset(images, 0.06, _overstain_images)
        add_artefacts(images, targets)
        degrade_images(images)
        images[plain], targets[plain] = plain_images, plain_targets
        return normalise_batch(images), targets
