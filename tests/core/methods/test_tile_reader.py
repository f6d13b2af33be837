from dataclasses import replace

import numpy as np

from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.tile_reader import TileReader
from napari_colon.core.slide import Slide, TissueLabel


def test_tissue_includes_added_region():
    glass = Slide(np.random.default_rng(0).integers(238, 243, (3, 128, 128), np.uint8))
    slide = replace(glass, tissue_correction=np.uint8([[TissueLabel.INCLUDED, 0], [0, 0]]))
    reader = TileReader.from_slide(slide, AcquisitionSettings.from_slide(slide), None)
    assert reader.tissue.tolist() == [[True, False], [False, False]]
