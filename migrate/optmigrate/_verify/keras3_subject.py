"""A Keras 3 model, asked what the reference asks of the old one."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

import optcompat
from optcompat._keras import stock_optimizers
from optmigrate._reference.old_model import Data, OldNumbers, tf_keras_subject, typed_errors
from optmigrate._reference.portable.model import loading
from optmigrate._reference.portable.model.building import Numbered
from optmigrate._reference.portable.model.chance import fixed_draws
from optmigrate._reference.portable.model.messages import Arrays
from optmigrate._reference.portable.model.subject import Subject, flatten, pack, sampled
from optmigrate._restore import keras3_files
from optmigrate._saved.options import Options
from optmigrate._saved.state import SavedState
from optmigrate._verify.weights import Fingerprints


class GradientRecorder(stock_optimizers.Optimizer):
    """Keeps a sample of each gradient, and changes no weight."""

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.kept = [self.add_variable((len(sampled(v)),), dtype="float32") for v in variables]

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: object) -> None:
        if isinstance(gradient, tf.IndexedSlices):
            gradient = tf.convert_to_tensor(gradient)
        sample = ops.take(ops.reshape(gradient, (-1,)), sampled(variable))
        self.assign(self.kept[self._get_variable_index(variable)], ops.cast(sample, "float32"))


class Keras3Subject(Subject):
    def __init__(self, model: keras.Model, pairs: Numbered) -> None:
        super().__init__(keras, model, pairs)

    def read(self, variable: keras.Variable) -> np.ndarray:
        return variable.numpy().copy() if variable.shape else ops.convert_to_numpy(variable)

    def write(self, variable: keras.Variable, value: np.ndarray) -> None:
        variable.assign(value)

    def reset(self) -> None:
        for layer in self.layers:
            if isinstance(layer, keras.layers.RNN) and layer.stateful:
                layer.reset_state()

    def predict(self, inputs: Arrays, training: bool = False) -> Arrays:
        self.reset()
        given = self.packed(list(map(_tensor, inputs)))
        outputs = flatten(self.model(given, training=training))
        self._has_logits = all(hasattr(y, "_keras_logits") for y in outputs)
        return [ops.convert_to_numpy(y) for y in outputs]

    def structure(self, side: str) -> Any:
        return None if isinstance(self.model, keras.Sequential) else super().structure(side)

    def record_gradients(self) -> None:
        """Put the recorder in the optimizer's place. The loss stays as it was compiled."""
        recorder, trained = GradientRecorder(0.0), self.model.trainable_variables
        recorder.build(trained)
        self._kept = dict(zip(map(id, trained), recorder.kept, strict=True))
        self.model.optimizer = recorder
        self.model._compile_metrics = None  # Made-up targets need not suit them.
        self.losses = flatten(self.model.loss)

    def _train(self, inputs: Any, targets: Arrays, weights: np.ndarray | None) -> float:
        data = inputs, pack(self.structure("output"), targets), weights
        self.model.reset_metrics()
        if keras.backend.backend() == "tensorflow":
            data = tf.nest.map_structure(lambda x: None if x is None else _tensor(x), data)
            loss = self._train_step()(data)["loss"]
        else:
            loss = self.model.train_on_batch(*data, return_dict=True)["loss"]
        # Keras 2 counted the penalty on frozen weights. It is a constant, and `convert` notes it.
        frozen = (w for w in self.model.non_trainable_weights if w.regularizer is not None)
        return float(loss) + sum(float(w.regularizer(w)) for w in frozen)


def _tensor(array: np.ndarray) -> Any:
    return tf.constant(array) if array.dtype.kind in "SU" else ops.convert_to_tensor(array)


def measure_in_keras3(
    saved: SavedState, options: Options, prints: Fingerprints, data: Data
) -> OldNumbers:
    """For a source that Keras 3 wrote as an .h5 file. It loads the model of those rightly."""
    custom, allow_code = options.custom_objects, options.allow_code
    no_step = "Keras 3 does not load the loss of its .h5 files rightly"
    era = saved.shimmed_for
    with optcompat.install(era.spelling) if era else nullcontext():
        model = keras3_files.load(saved, custom, compile=False, allow_code=allow_code)
        with typed_errors(saved):
            subject = Keras3Subject(model, prints.paired(model.weights))
            with fixed_draws() as drawn:
                measurement = loading.measured(subject, data, no_step)
    title = f"Keras 3 with the shims of {era.spelling}" if era else "Keras 3"
    return OldNumbers(replace(measurement, has_drawn=bool(drawn)), title, saved.keras_version)


@contextmanager
def subject_for(model: Any, pairs: Numbered) -> Iterator[Subject]:
    """The converted model, which gets its optimizer back afterwards."""
    optimizer = getattr(model, "optimizer", None)
    # Recording gradients must change no weight, and a constraint would.
    for variable in model.trainable_variables:
        variable._constraint = None
    if isinstance(model, keras.Layer):
        subject: Any = Keras3Subject(model, pairs)
        if optimizer is not None:
            subject.record_gradients()
    else:
        subject = tf_keras_subject(model, pairs)
        if optimizer is not None:
            subject.compile(getattr(model, "loss", None), getattr(model, "loss_weights", None))
    try:
        yield subject
    finally:
        model.optimizer = optimizer
