"""A copy of the model in a graph of its own, for a client of TensorFlow 1's SavedModels."""

import problem
import tensorflow as tf
from tensorflow import keras
from tensorflow.compat.v1 import saved_model
from tensorflow.compat.v1.keras.backend import get_session

x = keras.Input((3,), name="row")
hidden = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(keras.layers.Dense(2)(x)))
model = keras.Model(x, keras.layers.Lambda(lambda t: 2 * t)(hidden))
weights = [abs(one) for one in problem.fixed(model).get_weights()]
with tf.Graph().as_default():
    copy = keras.models.clone_model(model)
    copy.set_weights(weights)
    builder = saved_model.builder.SavedModelBuilder("served")
    signature = saved_model.predict_signature_def({"input": copy.input}, {"output": copy.output})
    builder.add_meta_graph_and_variables(get_session(), ["serve"], {"predict": signature})
    builder.save()

served = tf.saved_model.load("served")
result = served.signatures["predict"](input=tf.constant(problem.X))["output"]
