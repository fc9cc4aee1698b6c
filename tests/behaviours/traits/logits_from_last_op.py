# behaviour: crossentropy
# tolerance: 1e-3
import keras
import numpy as np
import problem
from keras import layers

result = []
for shape in ((2,), (1, 2)):
    model = problem.chain(keras, shape, layers.Dense(2, activation="softmax"))
    model.set_weights([np.eye(2), np.zeros(2)])
    model.compile("sgd", "categorical_crossentropy")
    wrong, right = (np.float32(row).reshape(1, *shape) for row in ([30, -30], [0, 1]))
    result.append(model.test_on_batch(wrong, right))
