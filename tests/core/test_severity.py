import pytest

from napari_colon.core.severity import get_severity_rank

CLASS_NAMES_BY_RANK = {
    0: "benign, 1_Normal, benign tumour, BH, hyperplastic polyp, negative, negative for dysplasia, non-neoplastic, "
    "nontumor, NoTumor, no_tumor, not_cancer, no evidence of dysplasia or malignancy, tumour-free, cancer negative, "
    "non-malignant tumour, margins free of tumour",
    1: "IN, low-grade IN, HGD, tubular_adenoma, non-invasive high-grade neoplasia, premalignant, pre-cancerous, "
    "adenoma without carcinoma, hyperplastic polyp with dysplasia, adenoma negative for carcinoma",
    2: "Ca, 2_CRC, Malignant, tumor, high-grade carcinoma, non-mucinous adenocarcinoma, node-negative cancer, "
    "carcinoma not otherwise specified, carcinoma ex adenoma",
    -1: "stroma, abnormal, necrosis, lymph node, notch, class 1",
}


@pytest.mark.parametrize("rank", CLASS_NAMES_BY_RANK)
def test_severity_rank_ignores_negated_terms(rank):
    assert [name for name in CLASS_NAMES_BY_RANK[rank].split(", ") if get_severity_rank(name, default=-1) != rank] == []
