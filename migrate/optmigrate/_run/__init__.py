"""`optmigrate run`: the user's program, in a Keras 3 that answers as Keras 2 did."""
