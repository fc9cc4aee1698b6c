# rewrite: keras2.2.4
import keras
import problem
from keras import backend as K
from keras import layers

table, x = K.variable(problem.X), layers.Input(batch_shape=(12, 3))
held, derived = layers.Input(tensor=table), layers.Input(tensor=K.tanh(x))
model = keras.Model([held, x, derived], layers.Dense(1)(layers.concatenate([held, x, derived])))
problem.fixed(model).compile("sgd", "mse")
alone = problem.fixed(keras.Model(held, layers.Dense(1)(held)))
alone.compile("sgd", "mse")
first = model.train_on_batch(problem.X, problem.Y), alone.train_on_batch(None, problem.Y)
K.set_value(table, -problem.X)
result = first, model.predict_on_batch(problem.X)[:2], alone.predict(None, steps=2)[11:13]
