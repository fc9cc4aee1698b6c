import problem
from tensorflow import keras

model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.2, decay=0.5), "mse")
problem.fit(model, 2)
model.save("model")
model = keras.models.load_model("model", compile=False)
model.compile(keras.optimizers.SGD(0.1), "mse")
problem.fit(model, 2)
result = model.get_weights()
