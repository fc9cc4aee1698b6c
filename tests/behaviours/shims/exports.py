# rewrite: tf2.15
import keras
import numpy as np
import tensorflow as tf
from keras import layers


class Two(keras.Model):
    def call(self, inputs):
        return [inputs["ids"] * 2, {"sum": inputs["ids"] + 1}]


def contract(model):
    tf.saved_model.save(model, "saved")
    function = tf.saved_model.load("saved").signatures["serving_default"]
    specs = sorted(function.structured_input_signature[1].items())
    inputs = [f"{name} {spec.dtype.name} {spec.shape.as_list()}" for name, spec in specs]
    return ", ".join([*inputs, *sorted(function.structured_outputs)])


x = keras.Input((2,), batch_size=1)
first, second = layers.Lambda(lambda t: (t, -t), name="pair")(x)
late, two = keras.Sequential([layers.Embedding(3, 2, name="words")]), Two()
late(np.ones((1, 2), "int32"))
two({"ids": np.ones((1, 2), "int32")})
models = [
    keras.Sequential([layers.Dense(1, input_shape=(2,), name="head")]),
    keras.Model(x, [first, second, first * 2.0]),
    keras.Model(x, {"key": layers.Dense(1, name="layer")(x)}),
    late,
    two,
]
result = list(map(contract, models))
