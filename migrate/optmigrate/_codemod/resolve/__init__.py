"""What the names and values in the code stand for. Nothing here knows an optimizer."""
