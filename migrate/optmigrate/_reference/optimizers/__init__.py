"""The real optimizers of Keras 2, behind one interface."""
