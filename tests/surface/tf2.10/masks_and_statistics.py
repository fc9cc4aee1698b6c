"""Masks through recurrent, merging and attention layers, and BatchNormalization's averages."""

import numpy as np
import problem
from tensorflow import keras
from tensorflow.keras import layers

ids, other = keras.Input((4,), dtype="int32"), keras.Input((4,), dtype="int32")
embed = layers.Embedding(8, 2, mask_zero=True)
a, b = embed(ids), embed(other)
state = layers.GRU(2, unroll=True)(a)
steps = layers.GRU(2, return_sequences=True, unroll=True)(b, initial_state=state)
attended = layers.MultiHeadAttention(1, 2)(b, b)
merged = layers.TimeDistributed(layers.Dense(2))(layers.Add()([a, steps]))
pool = layers.GlobalAveragePooling1D()
model = problem.fixed(keras.Model([ids, other], [merged, pool(merged), pool(attended), pool(b)]))
padded = np.int32([[1, 2, 0, 0], [3, 1, 2, 0]])
result = {"masks": [y.numpy() for y in model([padded, padded[::-1].copy()])]}

images = problem.X.reshape(2, 3, 3, 2)
for name, layer in (
    ("images", layers.BatchNormalization(momentum=0.5)),
    ("steps", layers.TimeDistributed(layers.BatchNormalization(momentum=0.5))),
):
    result[name] = [layer(images, training=True).numpy(), *layer.get_weights()]

convolutional = layers.ConvLSTM1D(1, 2)
convolutional(images)
result["gates"] = [problem.fixed(convolutional)(images).numpy()]
result["crop"] = [layers.RandomCrop(2, 2)(images, training=False).numpy()]

attention = layers.MultiHeadAttention(4, 16)
attention(np.ones((1, 2, 32), "float32"), np.ones((1, 2, 32), "float32"))
result["largest initial value"] = [round(float(np.abs(attention.get_weights()[0]).max()), 2)]
model.compile("sgd", "mse")
