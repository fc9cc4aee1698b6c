# behaviour: losses_and_metrics
import keras
import problem
from keras import layers


class Doubling(keras.Sequential):
    def train_step(self, *given):
        logs = super().train_step(*given)
        if isinstance(logs, dict):
            return {"loss": 2 * logs["loss"]}
        return {"loss": 2 * logs[0]["loss"]}, logs[1]  # On JAX, a step returns its state too.


model = problem.fixed(Doubling([layers.Dense(1, input_shape=(3,))]))
model.compile("sgd", "mse")
result = problem.fit(model, 1).history["loss"]
