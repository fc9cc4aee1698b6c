"""Keras 2, described once, as data that `run`, `rewrite` and `convert` all read.

This package is private, and imports only the standard library.
"""
