"""Keras 2's graph, on Keras 3's symbolic tensors. It needs the TensorFlow backend.

In Keras 2 a model's tensors were TensorFlow's, so any function could be applied to them. A Keras 3
`KerasTensor` only records which call made it. This package records further calls (`calls`), and
replays them on real tensors when a value is needed (`evaluation`).
"""
