"""Move Keras 2 checkpoints and training scripts to Keras 3 without changing the maths."""
