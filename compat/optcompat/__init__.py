"""The legacy Keras optimizers (OptimizerV2), rebuilt on Keras 3."""
