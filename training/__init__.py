"""Training and validation of the bundled networks. See docs/model-card.md for the commands."""
