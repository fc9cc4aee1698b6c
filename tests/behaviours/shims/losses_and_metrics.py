import keras
import problem
from keras import layers

x = layers.Input((3,))
model = keras.Model(x, [layers.Dense(1, name="b")(x), layers.Dense(1, name="a")(x)])
problem.fixed(model).compile("sgd", "mse", metrics=["mae"], loss_weights={"a": 0.5})
result = [model.train_on_batch(problem.X, [problem.Y, -problem.Y]), model.metrics_names]
