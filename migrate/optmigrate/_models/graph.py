"""Wire saved layers into Sequential and Functional models by calling them again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optcompat._keras.lookup import installed_series
from optcompat._keras.nodes import forget_argument, node_of
from optcompat._layers.masking import MaskOf
from optcompat._layers.side_outputs import SideOutput, attach
from optmigrate._errors import ModelError
from optmigrate._models import lambdas, op_layers
from optmigrate._models.context import (
    BUILD_IT_YOURSELF,
    Context,
    is_built_in,
    reported,
)
from optmigrate._models.decoding import class_name, inner_layers, is_functional, nested_layers
from optmigrate._models.inputs import build_shape, sequential_input, with_feature_sizes
from optmigrate._models.layer_config import LayerConfig
from optmigrate._models.layers import make_layer
from optmigrate._models.nodes import Call, Ref, leaves, map_leaves, parse, parse_call, single
from optmigrate._models.notes import note_own_classes

MADE = "made"
"""The key under which a layer's entry holds a live layer or op, which is then used as it is."""

_IN_A_LAYER = "If it is a class of your own, pass it with --custom-objects MODULE. Otherwise: "


@dataclass(frozen=True)
class LayerStep:
    """What a saved layer became: a layer, a function of tensors, or a layer inside a function."""

    layer: keras.Layer | None
    call: Callable[..., Any]


def _tensors(value: Any) -> list[keras.KerasTensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, keras.KerasTensor)]


def _name(saved: dict[str, Any]) -> str:
    """Up to Keras 2.2.2 a Sequential has a name only inside a Functional model."""
    config = saved.get("config")
    return (config.get("name") if isinstance(config, dict) else None) or saved.get("name") or ""


def makes_a_mask(layer: keras.Layer) -> bool:
    cls = type(layer)
    computes = not is_built_in(cls) and cls.compute_mask is not keras.Layer.compute_mask
    return computes or isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False)


class Builder:
    def __init__(self, context: Context, weight_shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.context = context
        self._weight_shapes = weight_shapes
        self.orders: dict[int, list[keras.Layer]] = {}
        self._shared: dict[tuple[Any, str], LayerStep] = {}
        # Keras 3 loses sight of masks at the edge of a nested model, so they are followed here.
        # Holding each tensor keeps its id from being reused.
        self._masked: dict[int, keras.KerasTensor] = {}
        self._masking_models: set[int] = set()
        self._has_masks = False

    def root(self, saved: dict[str, Any]) -> keras.Model:
        self._has_masks = any(map(self._can_make_mask, nested_layers(saved)))
        model = self._step(saved, [], masked=False).layer
        if not isinstance(model, keras.Model):
            raise ModelError("the saved config describes a layer, not a model.", BUILD_IT_YOURSELF)
        if not model.built and (shape := build_shape(saved)):
            model(keras.Input(batch_shape=shape))
        if not model.built:
            raise ModelError("the saved model does not say what its input is.", BUILD_IT_YOURSELF)
        note_own_classes(model, self.context)
        return model

    def _can_make_mask(self, saved: dict[str, Any]) -> bool:
        config, own = saved.get("config"), self.context.custom(class_name(saved))
        if isinstance(saved.get(MADE), keras.Layer):
            return any(map(makes_a_mask, saved[MADE]._flatten_layers()))
        if saved["class_name"] == "Masking" or (
            isinstance(config, dict) and config.get("mask_zero")
        ):
            return True
        return (
            getattr(own, "compute_mask", keras.Layer.compute_mask) is not keras.Layer.compute_mask
        )

    def _step(self, saved: dict[str, Any], inputs: list[Any], masked: bool) -> LayerStep:
        """Instantiate a saved layer. `inputs` are those of its first call, where known."""
        config = saved.get("config") or {}
        key = saved.get("shared_object_id"), _name(saved)
        if key[0] is not None and key in self._shared:
            return self._shared[key]
        kind = class_name(saved)
        if isinstance(made := saved.get(MADE), keras.Operation):
            step = LayerStep(made if isinstance(made, keras.Layer) else None, made)
        elif is_functional(saved):
            step = self._nested(self._functional(config, masked), config)
        elif kind == "Sequential":
            step = self._nested(self._sequential(saved, inputs, masked), config)
        elif kind in op_layers.CLASSES:
            step = LayerStep(None, op_layers.function_for(kind, config))
        elif kind == "Lambda":
            made = lambdas.rebuild(config, self.context)
            step = LayerStep(made if isinstance(made, keras.Layer) else None, made)
        else:
            called_once = len(saved.get("inbound_nodes", ())) < 2
            fed_state = len(inputs) != 1 or not called_once
            layer, around = make_layer(
                LayerConfig(kind, config, masked, fed_state, inputs),
                self.context,
                lambda inner: self._wrapped(inner, masked),
            )
            step = LayerStep(layer, (lambda *a, **k: around(layer, *a, **k)) if around else layer)
        self._shared[key] = step
        return step

    def _wrapped(self, saved: dict[str, Any], masked: bool) -> keras.Layer:
        """A layer that another holds, as Bidirectional holds an LSTM."""
        step = self._step(saved, [], masked)
        if step.layer is not step.call:
            raise ModelError(
                f"the saved model wraps a {saved['class_name']} that needs more than one layer in "
                "Keras 3.",
                BUILD_IT_YOURSELF,
            )
        return step.layer

    @staticmethod
    def _nested(model: keras.Model, config: Any) -> LayerStep:
        if isinstance(config, dict) and config.get("trainable") is False:
            model.trainable = False
        return LayerStep(model, model)

    def _call(
        self, saved: dict[str, Any], step: LayerStep | None, call: Call, masked: bool
    ) -> tuple[LayerStep, Any]:
        """Make one call, and the layer too if this is its first."""
        name = _name(saved)
        inputs = _tensors([call.first, call.kwargs])
        masked = masked or any(id(x) in self._masked for x in inputs)
        with reported(f"layer `{name}` ({saved['class_name']})", _IN_A_LAYER + BUILD_IT_YOURSELF):
            # A shared layer is made at its first call, and a later one may bring the mask.
            shared = self._has_masks and len(saved.get("inbound_nodes", ())) > 1
            step = step or self._step(saved, inputs, masked or shared)
            if step.layer is None:
                return step, step.call(call.first, **call.kwargs)
            call = self._with_mask(
                step.layer, call if MADE in saved else _modernized(step.layer, call)
            )
            outputs = step.call(call.first, **self._with_fixed_phase(name, call.kwargs))
        for output in _tensors(outputs):
            if self._has_mask(step.layer, inputs, output, masked):
                self._masked[id(output)] = output
        return step, outputs

    def _with_fixed_phase(self, name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
        """A `training=False` that the model was written with becomes 0, to tell it from the
        default that Keras before 3.16 records in the same place."""
        if kwargs.get("training") is None:
            return kwargs
        if installed_series() < (3, 16) and "training_flag" not in self.context.shims:
            self.context.note(
                f"`{name}` is called with training={bool(kwargs['training'])}, which Keras "
                f"{keras.__version__} overrides in fit() and predict(). Keras 3.16 keeps it."
            )
        return {**kwargs, "training": kwargs["training"] or 0}

    def _with_mask(self, layer: keras.Layer, call: Call) -> Call:
        """Keras 3 fills in `mask` only for a call with one tensor argument, Keras 2 for any."""
        if "mask" in call.kwargs or not _tensors(call.kwargs) or not layer._call_has_mask_arg:
            return call
        if not any(id(x) in self._masked for x in _tensors(call.first)):
            return call
        mask = map_leaves(lambda x: MaskOf()(x), call.first)
        return Call(call.first, {**call.kwargs, "mask": mask})

    def _has_mask(self, layer: keras.Layer, inputs: list[Any], output: Any, masked: bool) -> bool:
        """True when in doubt: an optcompat layer then replaces a stock one without need."""
        if isinstance(layer, keras.layers.TimeDistributed):
            return masked or self._has_mask(layer.layer, inputs, output, masked)
        if isinstance(layer, keras.layers.Embedding):
            return layer.mask_zero
        if isinstance(layer, keras.layers.Masking) or id(layer) in self._masking_models:
            return True
        computes = type(layer).compute_mask is not keras.Layer.compute_mask
        if computes and not is_built_in(type(layer)):
            return True
        passes = computes or layer.supports_masking or isinstance(layer, keras.Model)
        return masked and passes and len(output.shape) >= min(len(x.shape) for x in inputs)

    def _input(self, config: dict[str, Any], name: str | None, masked: bool) -> keras.KerasTensor:
        shape = config.get("batch_input_shape") or config["batch_shape"]
        dtype = config.get("dtype")
        tensor = keras.Input(
            batch_shape=tuple(shape),
            dtype=dtype if isinstance(dtype, str) else None,
            sparse=bool(config.get("sparse")),
            ragged=bool(config.get("ragged")),
            name=name and keras3_name(name),
        )
        if masked:
            self._masked[id(tensor)] = tensor
        return tensor

    def _finished(self, model: keras.Model, steps: list[LayerStep], outputs: Any) -> keras.Model:
        self.orders[id(model)] = [step.layer for step in steps if step.layer is not None]
        if any(id(x) in self._masked for x in _tensors(outputs)):
            self._masking_models.add(id(model))
        return model

    def _sequential(self, saved: dict[str, Any], inputs: list[Any], masked: bool) -> keras.Model:
        layers = list(inner_layers(saved))
        name = keras3_name(_name(saved)) or None
        described = sequential_input(saved)
        if described is None and len(inputs) == 1:
            described = {"batch_shape": inputs[0].shape, "dtype": inputs[0].dtype}
        layers = [layer for layer in layers if layer["class_name"] != "InputLayer"]
        if described is None:
            made = [self._wrapped(layer, masked) for layer in layers]
            return keras.Sequential(made, name=name)
        if layers and layers[0]["class_name"] == "Normalization":
            described = with_feature_sizes(described, layers[0]["config"], self._weight_shapes)
        x = start = self._input(described, described.get("name"), masked)
        steps = []
        for layer in layers:
            step, x = self._call(layer, None, Call(x, {}), masked=False)
            steps.append(step)
        if all(step.call is step.layer for step in steps):
            model = keras.Sequential([start, *(step.layer for step in steps)], name=name)
        else:
            x = _named(x, steps[-1], _name(layers[-1]))
            model = _model(start, x, name, steps, {_name(layer) for layer in layers})
        return self._finished(model, steps, x)

    def _functional(self, config: dict[str, Any], masked: bool) -> keras.Model:
        layers = {layer["name"]: layer for layer in config["layers"]}
        calls = {
            name: [parse_call(node, layers) for node in layer["inbound_nodes"]]
            for name, layer in layers.items()
        }
        ends = parse([config["input_layers"], config["output_layers"]], layers)
        # The calls of a nested model are numbered from 1 in most releases, but not in all.
        used = defaultdict(list)
        for ref in [*leaves(ends), *(r for cs in calls.values() for c in cs for r in c.refs())]:
            used[ref.layer].append(ref.node)
        first = {name: min(nodes) for name, nodes in used.items()}

        results: dict[str, list[Any]] = {name: [] for name in layers}
        steps: dict[str, LayerStep] = {}
        sides: list[tuple[keras.KerasTensor, str | None]] = []
        """What `add_loss` and `add_metric` were given, the latter with the metric's name."""

        def ready(ref: Ref) -> bool:
            return ref.node - first[ref.layer] < len(results[ref.layer])

        def value(leaf: Any) -> Any:
            if not isinstance(leaf, Ref):
                return leaf
            return list(leaves(results[leaf.layer][leaf.node - first[leaf.layer]]))[leaf.tensor]

        for name, layer in layers.items():
            if layer["class_name"] == "InputLayer":
                results[name].append(self._input(layer["config"], name, masked))
        # A layer that is shared between depths has to wait for those after it in the list.
        while waiting := [name for name in layers if len(results[name]) < len(calls[name])]:
            progress = False
            for name in waiting:
                for call in calls[name][len(results[name]) :]:
                    if not all(map(ready, call.refs())):
                        break
                    call = Call(map_leaves(value, call.first), map_leaves(value, call.kwargs))
                    outputs = None
                    if layers[name]["class_name"] == "AddLoss":
                        sides.append((_mean(single(call.first)), None))
                    elif layers[name]["class_name"] == "AddMetric":
                        metric = layers[name]["config"].get("metric_name") or name
                        sides.append((single(call.first), keras3_name(metric)))
                    else:
                        steps[name], outputs = self._call(
                            layers[name], steps.get(name), call, False
                        )
                    results[name].append(outputs)
                    progress = True
            if not progress:
                raise ModelError(
                    f"the saved model's graph has a loop or a gap at layer `{waiting[0]}`.",
                    BUILD_IT_YOURSELF,
                )

        def output(ref: Ref) -> Any:
            suffix = f"_{ref.tensor}" if ref.tensor else ""
            return _named(value(ref), steps.get(ref.layer), ref.layer + suffix)

        inputs, outputs = single(map_leaves(value, ends[0])), single(map_leaves(output, ends[1]))
        made = [steps[name] for name in layers if name in steps]
        name = keras3_name(config.get("name") or "")
        beside = [SideOutput(n, metric)(x) for n, (x, metric) in enumerate(sides)]
        model = _model(inputs, outputs, name or None, made, layers, beside)
        return self._finished(model, made, outputs)


def _mean(loss: keras.KerasTensor) -> keras.KerasTensor:
    """Keras 2 averaged an added loss that had several values. Keras 3 would sum them."""
    return keras.ops.mean(loss) if loss.shape else loss


def _model(
    inputs: Any,
    outputs: Any,
    name: str | None,
    steps: list[LayerStep],
    saved_names: Iterable[str],
    beside: Sequence[keras.KerasTensor] = (),
) -> keras.Model:
    """Keras names its ops `add` or `multiply`; rename those that clash with a saved layer.

    `beside` has the results of the model's side outputs.
    """
    taken, saved = set(map(keras3_name, saved_names)), {id(step.layer) for step in steps}
    queue, seen = _tensors([outputs, beside]), set()
    for tensor in queue:
        operation, index, _ = tensor._keras_history
        if (id(operation), index) in seen or isinstance(operation, keras.layers.InputLayer):
            continue
        seen.add((id(operation), index))
        node = operation._inbound_nodes[index]
        queue += node.input_tensors
        if node.arguments.kwargs.get("training") is False:
            forget_argument(tensor, "training")
        if id(operation) not in saved and not isinstance(operation, keras.layers.Identity):
            while operation.name in taken:
                operation.name += "_op"
    model = keras.Model(inputs, outputs, name=name)
    for side in beside:
        attach(model, node_of(side))
    return model


def _named(output: Any, step: LayerStep | None, name: str) -> Any:
    """Keep the saved name of an output that is a bare op, since losses and targets go by it."""
    if step is None or step.layer is not None:
        return output
    return keras.layers.Identity(name=keras3_name(name), dtype=output.dtype)(output)


def _modernized(layer: keras.Layer, call: Call) -> Call:
    """The arguments of a call, where Keras 3 wants them."""
    first = single(call.first)
    kwargs = {key: value for key, value in call.kwargs.items() if value is not None}
    if not _tensors(kwargs.get("mask")):  # Keras 2.0 wrote a list of None for each merge.
        kwargs.pop("mask", None)
    if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional) and isinstance(first, list):
        first, kwargs["initial_state"] = first[0], first[1:]
    if "training" in kwargs:
        kwargs["training"] = bool(kwargs["training"])
    return Call(first, kwargs)
