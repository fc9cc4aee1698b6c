"""What runs in the user's old Python as well as in ours.

These modules need Python 3.7, NumPy and TensorFlow with any Keras. `start.py` loads them under
another package name, so they import each other with relative imports.
"""
