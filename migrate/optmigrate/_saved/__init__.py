"""What a file holds, in one form for all formats. Nothing here imports Keras or TensorFlow."""
