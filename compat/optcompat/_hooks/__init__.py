"""Changes to Keras and TensorFlow that can be taken back, with one hook for each wrapped method."""
