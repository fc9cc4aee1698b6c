import argparse

import problem
from tensorflow import keras

args = argparse.Namespace(optimizer="nadam")
model = problem.dense(keras)
model.compile(args.optimizer, "mse")
problem.fit(model, 2)
config = {"class_name": "SGD", "config": {"lr": 0.1, "decay": 0.5}}
model.compile(keras.optimizers.get(config), "mse")
problem.fit(model, 2)
options = {"loss": "mse", "loss_weights": [1e-4]}
model.compile(**options)
problem.fit(model, 2)
result = model.get_weights()
