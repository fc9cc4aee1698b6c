"""All that only TensorFlow has. `engine` is the way in."""
