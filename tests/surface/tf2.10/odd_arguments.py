import numpy as np
import tensorflow as tf

optimizers = tf.keras.optimizers
settings = {"lr": 0.05, "decay": 0.1}
made = [
    optimizers.Adadelta(1, epsilon=None),
    optimizers.SGD(np.float32(0.1), momentum=0),
    optimizers.Adam(0.5, lr=0.1, epsilon=0),
    optimizers.Adam(0.1, 0.8, 0.9, 1e-3, True, "positional"),
    optimizers.Ftrl(lr=0.5),
    optimizers.Ftrl(0.1, -0.5, 0.1, 0.0, 0.0, "positional", 0.3),
    optimizers.Nadam(0.1, decay=0.5),
    optimizers.Nadam(0.1, schedule_decay=0.1),
    optimizers.Adamax(decay=0.3),
    optimizers.RMSprop(0.1, 0.8, 0.5, clipnorm=0.1),
    optimizers.SGD(0.1, clipvalue=0.5, global_clipnorm=0.6),
    optimizers.Adagrad(**settings),
]
result = []
for optimizer in made:
    w = tf.Variable([1.0, -2.0])
    for _ in range(3):
        optimizer.apply_gradients([(w * w, w)])
    result.append(w.numpy())
