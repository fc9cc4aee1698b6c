# behaviour: fit_inputs
import keras
import problem

x = keras.layers.Input((3,))
model = problem.fixed(keras.models.Model(x, [keras.layers.Dense(1)(x) for _ in range(2)]))
model.compile("sgd", "mse")
labels = (problem.Y > 0).astype("float32")
try:
    result = model.train_on_batch(problem.X, [labels, labels], class_weight={0: 0.2, 1: 3.0})[0]
except ValueError:
    result = "refused"
