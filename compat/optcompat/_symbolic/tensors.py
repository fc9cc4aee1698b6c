"""A program that pickled a tensor's shape or dtype under `run` stored these two names."""

from optcompat._graph.tensors import DTypeName
from optcompat._shapes import Shape

__all__ = ["DTypeName", "Shape"]
