# behaviour: weight_order
import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.BatchNormalization(), layers.Dense(2))
sizes = [int(weight.shape[-1]) for weight in model.weights]
result = [sizes, [weight.shape[-1] for weight in model.get_weights()]]
