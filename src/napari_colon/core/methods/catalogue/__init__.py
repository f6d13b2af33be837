"""One module per method. Each imports scikit-learn only for training, so that a saved model runs without it."""
