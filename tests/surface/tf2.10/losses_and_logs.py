import numpy as np
import problem
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


def picked(labels, scores):
    """Needs its labels as integers, and AutoGraph."""
    if tf.reduce_sum(scores) > 0:
        scores = 2 * scores
    return tf.reduce_sum(tf.one_hot(labels[..., 0], 3) * scores, axis=-1)


ids = layers.Input((4,), dtype="int32")
steps = layers.Embedding(8, 2, mask_zero=True)(ids)
outputs = [layers.Dense(1, name="value")(steps), layers.Dense(3, name="choice")(steps)]
model = problem.fixed(keras.Model(ids, outputs))
model.compile(
    keras.optimizers.SGD(0.1),
    {"value": "mse", "choice": picked},
    metrics=["mae", "accuracy"],  # Both are for both outputs.
    loss_weights={"choice": 0.5},
)
one_target = (problem.IDS % 3)[..., None]
weights = np.arange(12) % 3
history = model.fit(problem.IDS, one_target, sample_weight=weights, epochs=2, **problem.QUIET)
result = {
    "names": list(history.history) + model.metrics_names,
    "logs": list(history.history.values()),
    "results": model.train_on_batch(problem.IDS[:6], one_target[:6], weights[:6]),
    "weights": model.get_weights(),
}

# Called directly, a loss ignores the mask, and a function broadcasts (n,) against (n, 1).
column, flat = tf.constant(problem.X[:3, :1]), tf.constant(problem.Y[:3, 0])
result["direct"] = [
    keras.losses.MeanSquaredError(reduction="auto")(tf.ones((12, 4, 1)), model(problem.IDS)[0]),
    keras.losses.MeanSquaredError()(flat, column),
    keras.losses.mse(flat, column),
]
