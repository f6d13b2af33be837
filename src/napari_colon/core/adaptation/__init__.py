"""Adaptation of the bundled model to a laboratory. docs/adaptation.md describes it."""

ADAPT_METHOD = "adapt"
ADAPT_SUMMARY = "A regularised linear correction of the bundled model, for benign, neoplasia and carcinoma."
