"""The bundled model: small networks trained on real colon biopsies. docs/model-card.md describes it."""

from napari_colon.core.network.model import BundledModel, bundled_model

__all__ = ["BundledModel", "bundled_model"]
