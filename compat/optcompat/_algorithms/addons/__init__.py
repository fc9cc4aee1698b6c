"""The most used optimizers of TensorFlow Addons 0.23, which `optcompat.addons` exports."""
