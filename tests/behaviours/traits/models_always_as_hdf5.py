# rewrite: tf1.15
import h5py
import keras
import problem

problem.dense(keras).save("whole")
result = [float(h5py.is_hdf5("whole"))]
