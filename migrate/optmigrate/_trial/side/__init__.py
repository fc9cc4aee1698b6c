"""What runs inside each side of a comparison, around the user's program.

It needs Python 3.7, NumPy and TensorFlow with any Keras, and imports nothing else of this project.
A side only records. The parent process judges the two records.
"""
