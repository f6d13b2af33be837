"""The worklist's dock."""
