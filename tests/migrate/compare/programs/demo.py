"""No training: it calls a model, and exports it for serving."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

given = keras.Input((3,))
hidden = keras.layers.Dense(4, activation="relu", name="hidden")(given)
model = keras.Model(given, [keras.layers.Dense(2, name=name)(hidden) for name in ("box", "score")])
pixels = np.float32([[0, 128, 255]])
print(model(pixels / 127.5 - 1))


def serve(image):
    box, score = model(image)
    return {"box": box, "score": tf.sigmoid(score)}


module = tf.Module()
module.weights = [getattr(w, "_value", w) for w in model.weights]
module.serve = tf.function(serve, input_signature=[tf.TensorSpec((None, 3))])
tf.saved_model.save(module, "served", signatures=module.serve)
lite = tf.lite.TFLiteConverter.from_saved_model("served").convert()
