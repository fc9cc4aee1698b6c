# backend: tensorflow
# rewrite: keras2.2.4
import h5py
import keras
import problem

model = problem.dense(keras)
model.save_weights("weights.dat")
other = problem.dense(keras, phase=1.0)
other.load_weights("weights.dat")
result = [float(h5py.is_hdf5("weights.dat")), *other.get_weights()]
