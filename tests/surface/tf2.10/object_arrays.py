"""With eager execution off, a batch may be an array of Python objects."""

import problem
import tensorflow as tf

tf.compat.v1.disable_eager_execution()
model = problem.dense(tf.keras)
model.compile("sgd", "mse")
problem.fit(model, x=problem.X.astype(object))
result = model.predict_on_batch(problem.X[:3].astype(object))
