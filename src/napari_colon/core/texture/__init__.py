"""Grey-level co-occurrence (GLCM) texture of blocks and of masked volumes, as IBSI defines it."""

from napari_colon.core.texture.blocks import block_texture
from napari_colon.core.texture.volume import volume_texture

__all__ = ["block_texture", "volume_texture"]
