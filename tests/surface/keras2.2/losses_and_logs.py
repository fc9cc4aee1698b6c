# tolerance: 1e-4
import keras
import numpy as np
import problem
from keras import layers


class Recorder(keras.callbacks.Callback):
    def __init__(self, model):
        self.model = model
        self.seen = []

    def on_batch_end(self, batch, values):
        self.seen += [[name, values[name]] for name in sorted(values)]

    def on_train_end(self, logs=None):
        self.seen += [self.params["samples"], self.params["metrics"], self.validation_data[:2]]


features = layers.Input((3,))
outputs = [
    layers.Dense(3, activation="softmax", name="kind")(features),
    layers.Dense(3, name="margin")(features),
]
model = problem.fixed(keras.Model(features, outputs))
losses = ["categorical_crossentropy", "hinge"]
metrics = {"kind": "accuracy", "margin": ["mae", "binary_accuracy"]}
model.compile(keras.optimizers.SGD(1e-4), losses, metrics=metrics)
result = {"names": list(model.metrics_names)}

confident = np.round(problem.X) * 40  # Some probabilities are far below epsilon.
classes = np.eye(3)[np.arange(12) % 3]
recorder = Recorder(model)
np.random.seed(3)
history = model.fit(
    confident,
    [classes, classes],
    batch_size=4,
    class_weight={"kind": {0: 0.0, 1: 2.0, 2: 0.5}},
    validation_split=1 / 3,
    callbacks=[recorder],
    verbose=0,
).history
result["batches"] = recorder.seen
result["history"] = list(history) + list(history.values())
result["weights"] = model.get_weights()
