"""Standalone Keras writes one HDF5 file, whatever its name ends in."""

import h5py
import keras
import problem

model = problem.dense(keras)
model.save_weights("weights.dat")
model.save("whole")
other = problem.dense(keras, phase=1.0)
other.load_weights("weights.dat")
result = [float(h5py.is_hdf5("weights.dat")), float(h5py.is_hdf5("whole")), *other.get_weights()]
