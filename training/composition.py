"""Compose larger or harder images from real tissue: mosaics, quilts and touching glands."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def choose_item[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[rng.integers(len(items))]


def orient_randomly(rng: Generator, image: np.ndarray) -> np.ndarray:
    return np.rot90(image, rng.integers(4))[:: rng.choice([-1, 1])]


def crop_randomly(rng: Generator, image: np.ndarray, side: int) -> np.ndarray:
    top, left = (rng.integers(size - side + 1) for size in image.shape[:2])
    return image[top : top + side, left : left + side]


def build_mosaic(images: Sequence[np.ndarray], column_count: int) -> np.ndarray:
    """Join equally sized `images` row by row."""
    return np.vstack([np.hstack(images[start : start + column_count]) for start in range(0, len(images), column_count)])


def compute_depth(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the nearest pixel outside `mask`."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5), max(mask.shape))


def find_stroma(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the pixels of a field that are neither gland nor glass."""
    is_glass = cv2.blur(image[..., 1], (9, 9)) > 0.85 * np.percentile(image[..., 1], 99.5)
    return ~mask & ~is_glass


def build_quilt(rng: Generator, image: np.ndarray, valid: np.ndarray, side: int) -> np.ndarray | None:
    """Fill a square of `side` with Voronoi patches from the `valid` part of `image`; None if it is too narrow."""
    depth = compute_depth(np.pad(valid, 1))[1:-1, 1:-1]
    radius = min(0.75 * depth.max(), rng.uniform(16, 40))
    if radius < 11:
        return None
    spacing = 1.25 * radius
    centres = np.mgrid[0 : side + spacing : spacing, 0 : side + spacing : spacing].reshape(2, -1).T
    centres += rng.uniform(-0.2, 0.2, centres.shape) * spacing
    pixels = np.indices((side, side)).reshape(2, -1).T
    owners = KDTree(centres).query(pixels)[1]
    sources = rng.choice(np.argwhere(depth >= radius), len(centres))
    rotations = 1j ** rng.integers(4, size=len(centres))
    offsets = ((pixels - np.rint(centres)[owners]) @ [1, 1j]) * rotations[owners]
    rows, columns = np.rint(sources[owners].T + np.stack([offsets.real, offsets.imag])).astype(int)
    return image[rows.clip(0, len(image) - 1), columns.clip(0, image.shape[1] - 1)].reshape(side, side, -1)


def label_glands(mask: np.ndarray) -> np.ndarray:
    """Number the connected parts of `mask`, after removing bridges of under five pixels."""
    labels, _ = ndimage.label(ndimage.binary_erosion(mask, iterations=2, border_value=1))
    return np.where(labels > 0, labels, ndimage.grey_dilation(labels, 5)) * mask


def squeeze_stroma(rng: Generator, image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Warp a field so that its glands expand into the stroma until neighbours touch along their basal sides."""
    rows, columns = np.indices(labels.shape, np.float32)
    reach = rng.uniform(3, 9)
    signed_depth = compute_depth(labels > 0) - compute_depth(labels == 0)
    row_slope, column_slope = np.gradient(cv2.GaussianBlur(signed_depth, (0, 0), 0.8))
    # Inside a gland the displacement fades with depth; outside, it stops at the gland's edge, which closes the gap.
    displacement = reach * np.clip(1 - signed_depth / (3.5 * reach), 0, 1)
    gap = ndimage.maximum_filter(np.maximum(-signed_depth, 0), int(2 * reach) + 1)
    displacement = np.minimum(displacement, cv2.GaussianBlur(gap, (0, 0), 3) + rng.uniform(0.5, 2))
    displacement *= np.clip(signed_depth / (1.5 * reach) + 2, 0, 1)
    smoothing = np.clip(signed_depth / 4, 0, 1)
    row_shift, column_shift = (
        (1 - smoothing) * shift + smoothing * cv2.GaussianBlur(shift, (0, 0), 4)
        for shift in (displacement * row_slope, displacement * column_slope)
    )
    maps = (columns + column_shift).astype(np.float32), (rows + row_shift).astype(np.float32)
    warped_labels = cv2.remap(labels.astype(np.float32), *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return cv2.remap(image, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), warped_labels.astype(np.int32)


def pack_glands(rng: Generator, image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Paste copies of a field's whole glands against its other glands; None if it has no whole convex gland."""
    glands = []
    for number, box in enumerate(ndimage.find_objects(labels), start=1):
        if box and all(span.start > 0 and span.stop < size for span, size in zip(box, labels.shape, strict=True)):
            mask = ndimage.binary_fill_holes(labels[box] == number)
            hull_area = cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype(np.int32)))
            if mask.sum() > max(400, 0.9 * hull_area):
                glands.append(np.dstack([image[box], mask]))
    if not glands:
        return None
    image = image.copy()
    labels = labels.copy()
    # Each copy goes where it overlaps the most gland pixels without reaching deeper than 3 pixels into any gland.
    for _ in range(8):
        gland = np.ascontiguousarray(orient_randomly(rng, choose_item(rng, glands)))
        mask = gland[..., 3].astype(np.float32)
        height, width = mask.shape
        padding = [(height // 2,) * 2, (width // 2,) * 2]
        depth = np.pad(compute_depth(labels > 0), padding)
        collision = cv2.matchTemplate((depth > 3).astype(np.float32), mask, cv2.TM_CCORR)
        contact = cv2.matchTemplate((depth > 0).astype(np.float32), mask, cv2.TM_CCORR) * (collision < 0.5)
        if contact.max() < 10:
            continue
        top, left = np.unravel_index(contact.argmax(), contact.shape)
        rows, columns = np.nonzero(mask)
        targets = np.stack([rows + top - height // 2, columns + left - width // 2])
        is_inside = ((targets >= 0) & (targets < np.array(labels.shape)[:, None])).all(axis=0)
        image[*targets[:, is_inside]] = gland[rows[is_inside], columns[is_inside], :3]
        labels[*targets[:, is_inside]] = labels.max() + 1
    return image, labels
