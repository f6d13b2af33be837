"""The anchors of the adapt method, and its validation."""
