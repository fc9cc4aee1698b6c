import keras
import problem
from keras import backend as K
from keras import layers

x, share = layers.Input((3,)), layers.Input((1,))
model = problem.fixed(keras.Model([x, share], layers.Dense(1)(x)))
model.compile("sgd", lambda y, predicted: K.mean(share * K.square(y - predicted)))
result = [model.train_on_batch([problem.X, problem.X[:, :1]], problem.Y), model.get_weights()]
