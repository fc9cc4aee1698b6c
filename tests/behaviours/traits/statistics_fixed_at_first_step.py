# behaviour: trainable_at_compile
import keras
import problem
from keras import layers

norm = layers.BatchNormalization()
model = problem.chain(keras, (3,), norm)
model.compile("sgd", "mse")
norm.trainable = False
model.train_on_batch(problem.X, problem.X)
result = norm.get_weights()[2].any()  # Whether the moving mean has moved.
