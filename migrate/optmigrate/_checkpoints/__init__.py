"""Old files in, Keras 3 out: readers -> one neutral saved state -> binding -> writers."""
