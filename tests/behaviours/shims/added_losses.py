# backend: tensorflow
import keras
import problem
from keras import backend as K
from keras import layers

x = layers.Input((3,))
code = layers.Dense(2)(x)
model = problem.fixed(keras.Model(x, layers.Dense(1)(code)))
model.add_loss(K.mean(K.square(code)))
model.add_metric(K.max(code), name="peak")
model.compile("sgd", "mse")
result = [model.train_on_batch(problem.X, problem.Y), model.get_weights()]
