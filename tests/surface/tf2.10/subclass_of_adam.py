import tensorflow as tf
from keras import backend as K
from keras import backend_config
from tensorflow.keras.optimizers import legacy


class Shrinking(legacy.Adam):
    def _resource_apply_dense(self, grad, var, apply_state=None):
        rate = self._decayed_lr(var.dtype.base_dtype)
        K.update(var, var - rate * K.sign(var) + backend_config.epsilon())
        return super()._resource_apply_dense(grad, var, apply_state)


w = tf.Variable([1.0, -2.0])
optimizer = Shrinking(lr=0.1, decay=0.2)
for _ in range(3):
    optimizer.minimize(lambda: tf.reduce_sum(w**2), [w])
copy = Shrinking.from_config(optimizer.get_config())
result = [w.numpy(), K.get_value(copy.lr)]
