# rewrite: plain Keras 3
import problem
import tensorflow as tf
from tensorflow import keras


class Damped(keras.optimizers.Optimizer):
    def __init__(self, learning_rate=0.1, keep=0.5, jit_compile=True, name="Damped", **kwargs):
        super().__init__(name=name, jit_compile=jit_compile, **kwargs)
        self._learning_rate = self._build_learning_rate(learning_rate)
        self.keep = keep

    def build(self, var_list):
        super().build(var_list)
        if hasattr(self, "_built") and self._built:
            return
        self._built = True
        self._means = []
        for var in var_list:
            mean = self.add_variable_from_reference(model_variable=var, variable_name="mean")
            self._means.append(mean)

    def update_step(self, gradient, variable):
        key = self._var_key(variable)
        mean = self._means[self._index_dict[key]]
        step = tf.cast(self.iterations + 1, variable.dtype)
        mean.assign_add((gradient - mean) * (1 - self.keep))
        variable.assign_sub(tf.cast(self.learning_rate, variable.dtype) * mean / tf.sqrt(step))

    def get_config(self):
        config = super().get_config()
        config.update(learning_rate=self._serialize_hyperparameter(self._learning_rate))
        return config


model = problem.dense(keras)
rate = keras.optimizers.schedules.ExponentialDecay(0.3, 2, 0.5)
model.compile(optimizer=Damped(rate, weight_decay=0.2, clipnorm=0.3), loss="mse")
problem.fit(model)
result = model.get_weights()
