import keras
import problem
from keras import optimizers

model, optimizer = problem.dense(keras), optimizers.SGD(0.1, momentum=0.9)
for _ in range(2):
    model.compile(optimizer, "mse")
    model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()
