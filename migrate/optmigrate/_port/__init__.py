"""`optmigrate port`: rewrites a project, and lets runs decide what of Keras 2 it still needs."""
