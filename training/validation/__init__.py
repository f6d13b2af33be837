"""The validation suite: `python -m training.validation`."""
