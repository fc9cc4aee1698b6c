"""Saved state into live Keras 3 objects: pair the weights, then fill the optimizers."""
