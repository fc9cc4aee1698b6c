"""What the code says, read with `ast` and without running it."""
