"""What the formats are made of: HDF5, TensorFlow's checkpoint files, pickles."""
