# rewrite: tf2.10
import keras
import problem
import tensorflow as tf
from keras import layers

rows = tf.ragged.constant([[1, 2, 3], [4], [2, 0], [3, 1, 1, 3]])
ids = layers.Input((None,), dtype="int32", ragged=True)
x = layers.LayerNormalization()(layers.Dense(3, "tanh")(layers.Embedding(5, 2)(ids)))
both = layers.Bidirectional(layers.GRU(1, return_sequences=True))(x)
back = layers.LSTM(2, return_sequences=True, go_backwards=True)(x)
x = layers.Concatenate()([layers.Add()([both, back]), layers.MultiHeadAttention(1, 2)(x, x)])
tags = layers.Activation("softmax")(layers.TimeDistributed(layers.Dense(5))(x))
last = layers.Lambda(lambda steps: steps.to_tensor()[:, 0])(x)
score = layers.Dense(1)(layers.GlobalAveragePooling1D()(x) + last)
model = problem.fixed(keras.Model(ids, [tags, score]))
model.compile("sgd", ["sparse_categorical_crossentropy", "mse"], metrics=[["accuracy"], []])
logs = model.fit(rows, [rows, problem.Y[:4]], epochs=2, shuffle=False, verbose=0).history
floats = tf.cast(rows, "float32")
by_row = keras.losses.MeanSquaredError()(floats, floats / 2, sample_weight=[1.0, 2.0, 0.0, 1.0])
result = list(logs.values()), model.predict(rows, verbose=0)[0].flat_values[:2], by_row
