"""The reader, writers and samples that napari calls with or without the panel."""
