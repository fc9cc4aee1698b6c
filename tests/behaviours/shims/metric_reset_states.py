import keras
import numpy as np
import problem


class FromHundred(keras.metrics.Sum):
    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(y_true)

    def reset_states(self):
        self.total.assign(100.0)


metric = FromHundred()
metric.reset_state()
metric.update_state(problem.Y, problem.Y)
result = np.array(metric.result())
