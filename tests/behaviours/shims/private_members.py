import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.Dense(2, name="first"), layers.Dense(1))
last = model.output._keras_history.layer
last._name = "renamed"
result = model._is_graph_network, last._inbound_nodes[0].inbound_layers.name, last.name
