"""Arrays last for one pass an epoch, however many steps are asked for."""

import problem
from tensorflow import keras

model = problem.dense(keras)
model.compile("sgd", "mse")
options = {"batch_size": 6, "verbose": 0}
result = {
    "predict": model.predict(problem.X, steps=3, **options),
    "evaluate": model.evaluate(problem.X, problem.Y, steps=3, **options),
}
validation = {"validation_data": (problem.X, problem.Y), "validation_steps": 3}
history = problem.fit(model, epochs=4, steps_per_epoch=3, **validation).history
result["fit"] = [history["loss"], history["val_loss"], model.optimizer.iterations.numpy()]
