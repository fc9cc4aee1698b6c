import problem
from tensorflow import keras

model = problem.lookup(keras)
model.compile("adam", "mse")
problem.fit(model, x=problem.IDS)
result = model.get_weights()
