"""Cross-validation of methods on a cohort, always by patient."""
