import keras
import problem

base = problem.dense(keras, outputs=2)
base.trainable = False  # Only `base` itself is frozen. The new model takes its layers, not it.
model = keras.Model(base.input, keras.layers.Dense(1)(base.output))
problem.fixed(model).compile("sgd", "mse")
problem.fit(model)
result = model.get_weights()
