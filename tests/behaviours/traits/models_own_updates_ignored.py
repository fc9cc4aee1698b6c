# backend: tensorflow
# behaviour: listed_weights
import keras
import problem
import tensorflow as tf
from keras import backend as K

tf.compat.v1.disable_eager_execution()
model, steps = problem.dense(keras), K.variable(0.0)
model.add_update(K.update_add(steps, 1))
model.compile("sgd", "mse")
problem.fit(model)
result = K.get_value(steps)
