import keras
import problem
import tensorflow as tf
from keras import backend as K

x = keras.Input((3,))
y = tf.concat([K.square(x), tf.nn.tanh(x)], axis=-1)
result = [y.get_shape().as_list(), keras.Model(x, y).predict_on_batch(problem.X[:2])]
