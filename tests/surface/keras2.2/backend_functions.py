import numpy as np
import problem
import tensorflow as tf
from keras import backend as K
from keras import losses, metrics
from keras.utils import conv_utils


def tensor(*shape):
    return K.constant(np.resize(problem.X.ravel()[:35], shape))


x = tensor(2, 3, 4)
results = [
    K.batch_dot(tensor(2, 3, 4, 5), tensor(2, 3, 2, 5), axes=[3, 3]),
    K.batch_dot(tensor(2, 3, 4), tensor(2, 3, 5, 4), axes=[2, 3]),
    K.logsumexp(x, axis=1),
    K.slice(x, [0, 1, 1], [-1, 2, 2]),
    K.local_conv1d(tensor(2, 5, 2), tensor(2, 6, 3), (3,), (2,)),
    K.local_conv2d(tensor(2, 3, 3, 2), tensor(4, 8, 3), (2, 2), (1, 1), (2, 2)),
    K.separable_conv1d(x, tensor(2, 4, 1), tensor(1, 4, 2), padding="same"),
    K.conv3d_transpose(tensor(1, 2, 2, 2, 1), tensor(2, 2, 2, 1, 1), (1, 3, 3, 3, 1)),
    K.sqrt(K.mean(K.identity(x), axis=0)),
    tf.log(tf.to_float(K.abs(x) + 1)),
    losses.cosine_proximity(x, K.square(x)),
    metrics.cosine(x, K.square(x)),
    losses.mse(x, K.square(x)),
    *K.normalize_batch_in_training(x, tensor(4), tensor(4), [0, 1]),
]
paddings = ("valid", "same", "full")
result = {
    "values": [K.eval(value) for value in results],
    "shapes": [K.int_shape(value) for value in results],
    "ordering": [K.image_dim_ordering(), K.normalize_data_format(None)],
    "lengths": [
        [conv_utils.conv_output_length(11, 3, padding, 2, 2) for padding in paddings],
        [conv_utils.deconv_length(5, 2, 3, p, extra) for p in paddings for extra in (None, 1)],
    ],
}
