"""What goes around the methods of `keras.Model`. Each file has an `install`, for a behaviour."""
