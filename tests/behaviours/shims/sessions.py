import keras
import problem
import tensorflow as tf

tf.compat.v1.disable_eager_execution()
model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, 1)
result = model.get_weights()
