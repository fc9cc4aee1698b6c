# unneeded: the shims ask for LOSS_READS_MASK, which took its place
# behaviour: losses_and_metrics
import keras
import numpy as np
import problem
from keras import layers

model = problem.fixed(problem.chain(keras, (3, 1), layers.Masking(), layers.Dense(1)))
model.compile("sgd", "mse")
result = model.test_on_batch(np.float32([[[1], [2], [0]]]), np.ones((1, 3, 1), "float32"))
