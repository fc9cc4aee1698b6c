"""A model that can be asked for its predictions, and for the loss and gradients of a step."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from typing import Any

import numpy as np
import tensorflow as tf

from .building import Numbered, all_layers
from .messages import SUBCLASS, Arrays, Gradients, Json
from .predictor import Predictor

_SAMPLE = 1 << 12
_LONG = 40
NOISE_OPTIONS = ("rate", "dropout", "recurrent_dropout", "_dropout", "stddev")


def flatten(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


def pack(structure: Any, flat: list[Any]) -> Any:
    """`flat` in the form of `structure`, which can be None for a model that does not tell."""
    if isinstance(structure, dict) or len(flatten(structure)) == len(flat) > 1:
        rest = iter(flat)

        def filled(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: filled(part[key]) for key in sorted(part)}
            return [filled(one) for one in part] if isinstance(part, (list, tuple)) else next(rest)

        return filled(structure)
    return flat if len(flat) > 1 else flat[0]


def shape_of(tensor: Any) -> list[Any]:
    return [getattr(size, "value", size) for size in tensor.shape]


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype)).replace("_ref", "")


def sampled(variable: Any) -> np.ndarray:
    """The flat positions at which a gradient is kept. A table's are in the rows that get used."""
    size = int(np.prod(shape_of(variable)))
    if size <= _SAMPLE:
        return np.arange(size)
    spread = np.random.RandomState(0).randint(0, size, _SAMPLE // 2)
    return np.concatenate([np.arange(_SAMPLE // 2), spread])


def loss_name(loss: Any) -> str:
    loss = getattr(loss, "loss", loss)
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return str(name).lower()


class Subject(Predictor):
    """In Keras 2. `pairs` has each variable with the number of its saved array."""

    def __init__(self, keras: Any, model: Any, pairs: Numbered, always_trace: bool = False) -> None:
        self.keras, self.model, self.pairs = keras, model, pairs
        self.layers = all_layers(model)
        self.always_trace = always_trace
        self.inputs = getattr(model, "inputs", None) or _specs(self._first_input())
        self.input_names = getattr(model, "input_names", None) or ()
        self.output_names = getattr(model, "output_names", None) or ()
        self.table_rows = [
            one.input_dim
            for one in self.layers
            if hasattr(one, "input_dim") and hasattr(one, "embeddings")
        ]
        self.padding = next(
            (one.mask_value for one in self.layers if hasattr(one, "mask_value")), 0
        )
        self.form: Json = _form(self._first_input())
        """How to pack the inputs for a model that has no `input`."""
        self.config: Json = None
        """Set by `load`, as `Measurement.config`."""
        self._kept: dict[int, Any] = {}
        self._traced: Any = None
        self._has_logits = False
        for layer in self.layers:
            _silence(layer)

    def _first_input(self) -> Any:
        """A subclass of tf.keras remembers what it was first called on, or built for."""
        specs = getattr(self.model, "_saved_model_inputs_spec", None)
        shape = getattr(self.model, "_build_input_shape", None)
        if (
            specs is None
            and isinstance(shape, (tuple, tf.TensorShape))
            and not hasattr(shape[0], "__len__")
        ):
            return tf.TensorSpec(shape)
        return specs

    def packed(self, inputs: list[Any]) -> Any:
        structure = self.structure("input")
        return pack(self.form if structure is None else structure, inputs)

    def last_kernels(self) -> list[int]:
        scales = {id(v): n for v, n in self.pairs if len(shape_of(v)) > 1 or "gamma" in v.name}
        found, queue = set(), list(getattr(self.model, "outputs", None) or ())
        for tensor in queue:
            layer, node, _ = getattr(tensor, "_keras_history", (None, 0, 0))
            own = [scales[id(v)] for v in getattr(layer, "weights", ()) if id(v) in scales]
            if own:
                found.add(own[-1])
            elif layer is not None:
                inputs = flatten(_nodes(layer)[node].input_tensors)
                queue += [x for x in inputs if not any(x is seen for seen in queue)]
        return sorted(found)

    def inner_tensors(self) -> list[Any]:
        return flatten([node.output_tensors for layer in self.layers for node in _nodes(layer)])

    def trainable(self) -> dict[int, bool]:
        """As `Measurement.trainable`."""
        held, trained = set(map(id, self.model.weights)), set(map(id, self.model.trainable_weights))
        numbers = {number for variable, number in self.pairs if id(variable) in trained}
        return {
            number: number in numbers for variable, number in self.pairs if id(variable) in held
        }

    def read(self, variable: Any) -> np.ndarray:
        return np.array(self.keras.backend.get_value(variable))

    def write(self, variable: Any, value: np.ndarray) -> None:
        self.keras.backend.set_value(variable, value)

    def structure(self, side: str) -> Any:
        """`model.input` or `model.output`, if the model has just one."""
        try:
            return getattr(self.model, side)
        except (AttributeError, ValueError):
            return None

    def reset(self) -> None:
        if any(getattr(layer, "stateful", False) for layer in self.layers):
            self.model.reset_states()

    def predict(self, inputs: Arrays, training: bool = False) -> Arrays:
        self.reset()
        given = self.packed(inputs)
        if self._has_train_step():
            try:
                outputs = self.model(tf.nest.map_structure(tf.constant, given), training=training)
                self._has_logits = all(hasattr(y, "_keras_logits") for y in flatten(outputs))
                return [np.asarray(y) for y in flatten(outputs)]
            except AttributeError:  # Loaded op layers such as tf.size work only in a graph.
                self.always_trace = True
        return [np.asarray(y) for y in flatten(self.model.predict_on_batch(given))]

    def _has_train_step(self) -> bool:
        return hasattr(self.model, "train_step") and tf.executing_eagerly()

    def compile(self, loss: Any, loss_weights: Any) -> None:
        """With an optimizer that keeps a sample of each gradient, and changes no weight."""
        backend, trained = self.keras.backend, self.model.trainable_weights
        self._kept = {id(v): backend.variable(np.zeros(len(sampled(v)))) for v in trained}

        def keep(pairs: Any) -> list[Any]:
            updates = []
            for gradient, variable in pairs:
                if gradient is not None:
                    flat = tf.reshape(tf.convert_to_tensor(gradient), [-1])
                    store = self._kept[id(variable)]
                    sample = tf.cast(tf.gather(flat, sampled(variable)), dtype_of(store))
                    updates.append(store.assign(sample))
            return updates

        optimizers = getattr(self.keras.optimizers, "legacy", self.keras.optimizers)

        class Recorder(optimizers.SGD):  # type: ignore[name-defined]
            def apply_gradients(self, pairs: Any, *args: Any, **kwargs: Any) -> Any:
                return keep(pairs)

            def get_updates(self, *args: Any, **kwargs: Any) -> Any:
                total = kwargs["loss"] if "loss" in kwargs else args[-1]  # Keras 2.0 put it last.
                return keep(zip(backend.gradients(total, trained), trained))

        self.model.compile(Recorder(), loss, loss_weights=loss_weights)
        self.losses = self._by_output(loss)

    def _by_output(self, loss: Any) -> list[Any]:
        outputs, count = (
            self.structure("output"),
            len(getattr(self.model, "outputs", None) or [None]),
        )
        if isinstance(loss, dict):
            names = sorted(outputs) if isinstance(outputs, dict) else self.model.output_names
            return [loss.get(name) for name in names]
        return list(loss) if isinstance(loss, (list, tuple)) and loss else [loss or None] * count

    def step(self, inputs: Arrays, targets: Arrays, weights: Any) -> tuple[float, Gradients]:
        """Moving statistics are put back, so the model stays as it was."""
        state = [v for v in self.model.non_trainable_weights if len(getattr(v, "shape", "..")) < 2]
        before = [self.read(variable) for variable in state]
        # Step by step, a long sequence takes more time than tracing does.
        if any(hasattr(layer, "cell") for layer in self.layers):
            self.always_trace |= any(x.ndim > 1 and x.shape[1] > _LONG for x in inputs)
        self.reset()
        loss = self._train(self.packed(inputs), targets, weights)
        for variable, value in zip(state, before):
            self.write(variable, value)
        gradients: Gradients = {}
        for variable, number in self.pairs:
            kept = self._kept.get(id(variable))
            sample = np.zeros(len(sampled(variable))) if kept is None else self.read(kept)
            gradients.setdefault(number, []).append(sample.astype("float64"))
        return loss, gradients

    def _train(self, inputs: Any, targets: Arrays, weights: Any) -> float:
        assert self.losses is not None
        if not self._has_train_step():  # These releases take no target for an output without loss.
            targets = [y for y, loss in zip(targets, self.losses) if loss is not None]
            weights = None if weights is None else [weights] * len(targets)
            logs = self.model.train_on_batch(inputs, targets or None, sample_weight=weights)
            return float(flatten(logs)[0])
        data = (inputs, pack(self.structure("output"), targets))
        data = tf.nest.map_structure(tf.constant, data + (() if weights is None else (weights,)))
        self.model.reset_metrics()
        return float(self._train_step()(data)["loss"])

    def _train_step(self) -> Any:
        """Tracing is slow, but only a graph leads a cross-entropy to a bare op's logits."""
        entropic = any("entropy" in loss_name(loss) for loss in self.losses or ())
        unsure = not self._has_logits and any(map(_may_end_in_a_bare_op, self.layers))
        if not (self.always_trace or (entropic and unsure)):
            return self.model.train_step
        self._traced = self._traced or tf.function(self.model.train_step)
        return self._traced


def _nodes(layer: Any) -> list[Any]:
    return getattr(layer, "_inbound_nodes", None) or getattr(layer, "inbound_nodes", [])


def _specs(first_input: Any) -> list[Any]:
    return [spec for spec in flatten(first_input) if hasattr(spec, "dtype")]


def _form(value: Any) -> Json:
    if isinstance(value, dict):
        return {key: _form(one) for key, one in value.items()}
    return [_form(one) for one in value] if isinstance(value, (list, tuple)) else 0


def config_of(layer: Any) -> Json:
    """A live model as a config that lists its layers. A layer without a config has no settings."""

    def plain(value: Any) -> Json:
        if hasattr(value, "get_config"):
            return {"class_name": type(value).__name__, "config": value.get_config()}
        return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", None)

    is_model = hasattr(layer, "fit")
    if not is_model or getattr(layer, "_is_graph_network", True):
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            return json.loads(json.dumps(layer, default=plain))
    if not is_model:
        return {"class_name": type(layer).__name__, "config": {"name": layer.name}}
    layers = [config_of(one) for one in layer.layers]
    return {"class_name": SUBCLASS, "config": {"name": layer.name, "layers": layers}}


def _may_end_in_a_bare_op(layer: Any) -> bool:
    names = type(layer).__name__ + getattr(getattr(layer, "activation", None), "__name__", "")
    is_users = type(layer).__module__.partition(".")[0] not in ("keras", "tf_keras", "optcompat")
    return is_users or bool(re.search("Softmax|softmax_v2|Lambda|TensorFlowOp", names))


def _silence(layer: Any) -> None:
    """Switch off dropout, noise and random augmentation, which no two releases draw alike."""
    for name in NOISE_OPTIONS:
        if isinstance(vars(layer).get(name), float):
            setattr(layer, name, 0.0)
    if type(layer).__name__.startswith(("Random", "ResizingRandom", "GaussianNoise")):
        call = layer.call
        layer.call = functools.wraps(call)(lambda inputs, **_: call(inputs, training=False))
