"""Two phases of `fit` on arrays, with callbacks, and then evaluation and prediction."""

import numpy as np
from tensorflow import keras

x = np.random.randint(0, 256, (400, 4)).astype("float32") / 255
y = (x[:, 0] > 0.5).astype("int32")
base = keras.layers.Dense(6, activation="tanh", name="base", trainable=False)
given = keras.Input((4,))
hidden = keras.layers.Dropout(0.25)(base(given))
model = keras.Model(given, keras.layers.Dense(2, activation="softmax", name="head")(hidden))

rate = keras.optimizers.schedules.PiecewiseConstantDecay([100, 1000], [0.1, 0.05, 0.01])
model.compile(keras.optimizers.SGD(rate), "sparse_categorical_crossentropy", metrics=["acc"])
stop = keras.callbacks.EarlyStopping("val_acc", patience=5, mode="max", restore_best_weights=True)
history = model.fit(
    x, y, batch_size=8, epochs=50, validation_split=0.2, shuffle=True, callbacks=[stop], verbose=0
)
curve = dict(zip(range(50), history.history["loss"], strict=True))

base.trainable = True
model.compile(keras.optimizers.SGD(0.01), "sparse_categorical_crossentropy")
slow = keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 if epoch < 60 else 0.001)
plateau = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5)
model.fit(x, y, epochs=80, initial_epoch=50, callbacks=[slow, plateau], verbose=0)

loss = model.evaluate(x[:100], y[:100], verbose=0, return_dict=True)["loss"]
assert loss < 0.01
print(model.predict(x[:10], verbose=0).argmax(axis=1))
