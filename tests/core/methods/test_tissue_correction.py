from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.slide import TissueLabel


@pytest.mark.parametrize(("labels", "expected_label"), [("AE", "benign"), ("EA", "carcinoma")])
def test_trained_model_ignores_excluded_tissue(trained, biopsy, labels, expected_label):
    benign, carcinoma = (biopsy(label, 0).slide for label in ("benign", "carcinoma"))
    is_excluded = np.array([[label == "E" for label in labels]])
    slide = replace(
        benign,
        data=np.concatenate([benign.data, carcinoma.data], axis=2),
        tissue_correction=(is_excluded * TissueLabel.EXCLUDED).astype(np.uint8),
    )
    result = trained("texture").classify(slide)
    assert result.label == expected_label
    assert (result.heatmap.class_indices[:, is_excluded[0].repeat(3)] == -1).all()
