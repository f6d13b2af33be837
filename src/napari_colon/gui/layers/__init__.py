"""The napari layers that display a review, and the editors that change it."""
