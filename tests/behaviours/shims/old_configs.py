import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.Dense(2, name="first"), layers.Dense(1))
model.use_legacy_config = True
result = model.get_config()["layers"][2]["inbound_nodes"][0][0][:3]
