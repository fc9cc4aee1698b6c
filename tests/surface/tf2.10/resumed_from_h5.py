import problem
from tensorflow import keras

model = problem.dense(keras)
model.compile(keras.optimizers.Nadam(0.05), "mse")
problem.fit(model, 2)
model.save("model.h5")
model = keras.models.load_model("model.h5")
problem.fit(model, 2)
result = model.get_weights()
