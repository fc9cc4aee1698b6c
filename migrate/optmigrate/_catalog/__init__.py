"""Plain data about the old optimizers. Nothing here imports Keras or TensorFlow."""
