import numpy as np
import problem
from keras import regularizers
from keras.engine.topology import Layer
from keras.layers import Input
from keras.layers.convolutional import AveragePooling2D, Convolution2D
from keras.layers.core import Dense, Flatten
from keras.layers.embeddings import Embedding
from keras.layers.local import LocallyConnected1D
from keras.layers.recurrent import SimpleRNN
from keras.models import Model, Sequential
from keras.utils import np_utils


def halves(shape, name=None):
    return np.full(shape, 0.5)


class Scale(Layer):
    def build(self, input_shape):
        self.gain = self.add_weight((input_shape[-1],), initializer=halves, name="gain")
        self.shift = self.add_weight("shift", (1,), initializer="one")

    def call(self, x):
        return x * self.gain + self.shift


images = Input((5, 6, 1), name="images")
window = Convolution2D(2, 2, 3, border_mode="same", subsample=(1, 2), dim_ordering="tf", bias=False)
pooled = AveragePooling2D()(window(images))
penalty = regularizers.l2(l=0.5)
head = Dense(output_dim=3, init="uniform", W_regularizer=penalty, name="head/dense")
seeing = problem.fixed(Model(input=images, output=head(Flatten()(pooled))))

kernel, bias = np.linspace(-1, 1, 12).reshape(4, 3), np.arange(3) / 10
reading = Sequential()
reading.add(Embedding(8, 2, input_length=4, weights=[np.linspace(-1, 1, 16).reshape(8, 2)]))
reading.add(LocallyConnected1D(2, 2, strides=2, kernel_initializer="ones"))
reading.add(Flatten())
reading.add(Dense(3, weights=[kernel, bias]))
reading.add(Scale())
steps = problem.fixed(Sequential([SimpleRNN(output_dim=2, input_dim=1, input_length=3)]))

one_hot = np_utils.to_categorical([2, 0])
result = {
    "images": [seeing.predict_on_batch(np.resize(problem.X, (2, 5, 6, 1)))],
    "shapes": [window.output_shape[1:], window.get_input_shape_at(0)[1:], steps.input_shape[1:]],
    "names": [seeing.get_layer("head/dense").name, seeing.input_names[0], str(one_hot.dtype)],
    "words": [reading.predict_on_batch(problem.IDS), reading.predict_classes(problem.IDS)],
    "steps": [steps.predict_on_batch(problem.X[..., None])],
    "penalties": [
        penalty.l2,
        regularizers.l1_l2().l1,
        regularizers.L1L2().l1,
        np.float(np.Inf > 0),
    ],
}
