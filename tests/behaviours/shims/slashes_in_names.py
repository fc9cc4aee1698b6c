import keras
import problem
from keras import layers

model = problem.fixed(problem.chain(keras, (3,), layers.Dense(1, name="head/dense")))
result = [model.get_layer("head/dense").name, model.predict_on_batch(problem.X[:2])]
