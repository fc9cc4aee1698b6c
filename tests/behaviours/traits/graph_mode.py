# behaviour: sessions
import tensorflow as tf
from keras import backend as K

doubled = 2 * K.constant([1.0, 2.0])
with tf.compat.v1.Session() as session:
    result = session.run(doubled)
