"""The parts of `compile` and `fit` that Keras 2 had in another form. The shims put them in."""
