"""Keras 2 as the reference for `verify` and `compare`: tf-keras, or the user's old Python.

Only this package imports `tf_keras`. It shares the catalog's traits with the rest of the product,
but none of its maths.
"""
