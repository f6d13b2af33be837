"""Synthetic colon biopsies with ground truth, for samples, tests and benchmarks. They do not measure accuracy."""

from napari_colon.core.synthetic.microscope import GEOMETRIES, Biopsy, Geometry, generate
from napari_colon.core.synthetic.tissue import ARCHITECTURES

__all__ = ["ARCHITECTURES", "GEOMETRIES", "Biopsy", "Geometry", "generate"]
