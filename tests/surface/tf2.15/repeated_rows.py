import problem
from tensorflow import keras

model = problem.lookup(keras)
model.compile(keras.optimizers.Adam(0.05), "mse")
problem.fit(model, x=problem.IDS)
result = model.get_weights()
