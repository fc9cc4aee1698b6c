"""The saved model in a release of Keras 2, built from plain data.

These modules import nothing of optmigrate and keep to the syntax of Python 3.5, so that the Python
of an old release can run them. They never give Keras a path: it would choose a loader by what it
finds there, and run what that loader reads.
"""
