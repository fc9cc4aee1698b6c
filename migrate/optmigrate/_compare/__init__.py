"""`optmigrate compare`: where a program on Keras 3 parts from the same program on Keras 2."""
