"""tf-keras in the place of one older release of Keras 2."""
