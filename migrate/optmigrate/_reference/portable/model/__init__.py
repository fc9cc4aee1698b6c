"""The saved model in a release of Keras 2, built from plain data.

These modules never give Keras a path: it would choose a loader by what it finds there, and run
what that loader reads.
"""
