"""The base class: one step, from gradients to the hooks that subclasses write."""

import dataclasses
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import keras

from optcatalog.eras import TF210, Era, Family
from optcatalog.optimizers import STANDALONE_FLAGS
from optcatalog.stored_format import AVERAGE
from optcompat._backend import engine, math
from optcompat._core import gradients, saving, schedules, subclasses
from optcompat._core.copying import Copying
from optcompat._core.extras import OPTIONS, Extras, Options
from optcompat._phase import state
from optcompat._rule import ApplyState, Pairs, Tensor, Variable

_CLIPPING = ("clipvalue", "clipnorm", "global_clipnorm")
"""In the order in which OptimizerV2 applied them."""
_KEYWORDS = ("lr", "decay", *_CLIPPING, *STANDALONE_FLAGS, *OPTIONS)

Transformer = Callable[[Pairs], Pairs]


class Optimizer(Copying):
    """OptimizerV2, as a Keras 3 optimizer.

    A subclass registers hyperparameters with `_set_hyper`, and writes `_create_slots`,
    `_resource_apply_dense`, `_resource_apply_sparse` and `get_config`.

    Args:
        name: The prefix of the variables' names.
        gradient_aggregator: Joins the replicas' gradients. The default sums them.
        gradient_transformers: Functions on the list of (gradient, variable), run after that.
        **kwargs: `lr`, `decay`, `clipvalue`, `clipnorm` and `global_clipnorm`, as in Keras 2.
            `sparse_as_dense` and `clip_norm_first` (before `clipvalue`), for the maths of
            standalone Keras. `weight_decay`, `use_ema`, `ema_momentum`, `ema_overwrite_frequency`,
            `loss_scale_factor` and `gradient_accumulation_steps`, as in Keras 3.
    """

    _HAS_AGGREGATE_GRAD = False
    _is_stepped_by_keras = False
    _era: ClassVar[Era] = TF210
    _protocols: ClassVar[list[subclasses.Protocol]] = []
    _protocol: ClassVar[subclasses.Protocol] = subclasses.Protocol(lambda cls: True)

    clipvalue = gradients.ClipOption()
    clipnorm = gradients.ClipOption()
    global_clipnorm = gradients.ClipOption()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not subclasses.is_from_optcompat(cls):
            protocol = cls._protocol = next(p for p in cls._protocols if p.is_used_by(cls))
            protocol.adapt(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        cls._protocol.check(cls)
        return object.__new__(cls)

    def __init__(
        self,
        name: str | None,
        gradient_aggregator: Transformer | None = None,
        gradient_transformers: Sequence[Transformer] | None = None,
        **kwargs: Any,
    ) -> None:
        for keyword, value in kwargs.items():
            if keyword not in _KEYWORDS:
                raise TypeError(
                    f"Unexpected keyword argument passed to optimizer: {keyword}. "
                    f"Besides its own arguments it takes {', '.join(_KEYWORDS)}."
                )
            if isinstance(value, int | float) and value < 0:
                raise ValueError(f"Expected {keyword} >= 0, not {value}.")
        if kwargs.get("clipnorm") is not None and kwargs.get("global_clipnorm") is not None:
            raise ValueError("Cannot accept both `clipnorm` and `global_clipnorm`. Choose one.")
        super().__init__(name, kwargs.get("decay") or 0.0)
        self.gradient_aggregator = gradient_aggregator or gradients.sum_across_replicas
        self.gradient_transformers = [] if gradient_transformers is None else gradient_transformers
        for option in _CLIPPING:
            setattr(self, option, kwargs.get(option))
        self._sparse_as_dense = bool(kwargs.get("sparse_as_dense"))
        self._clip_norm_first = bool(kwargs.get("clip_norm_first"))
        self._keras3 = Extras(Options(**{k: v for k, v in kwargs.items() if k in OPTIONS}))
        self._trainable_variables = []
        self.built = False
        if subclasses.overrides(type(self), "get_gradients") and not subclasses.overrides(
            type(self), "_resource_apply_dense", "apply_gradients"
        ):
            subclasses.report_uncalled_get_gradients(self)

    def __getattr__(self, name: str) -> Any:
        if name in OPTIONS and "_keras3" in self.__dict__ and name not in self._hyper:
            return getattr(self._keras3.options, name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "get_gradients":
            subclasses.report_uncalled_get_gradients(self)
        if name in OPTIONS and "_keras3" in self.__dict__ and self._is_keras3_option(name):
            switched_on = (
                name in ("weight_decay", "use_ema") and name not in self._keras3.options.changed()
            )
            if switched_on and value is not None and self._era.family is not Family.NEW:
                if state.era is not None:  # The program is Keras 2's, where it had no effect.
                    warnings.warn(f"`{name}` is ignored, as it was in Keras 2.", stacklevel=2)
                    self.__dict__[name] = value
                    return
                warnings.warn(
                    f"Setting `{name}` takes effect, as in Keras 3. Keras 2's {self._name} "
                    "ignored it: leave it out for the old numbers, or pass it to the constructor.",
                    stacklevel=2,
                )
            self._keras3.options = dataclasses.replace(self._keras3.options, **{name: value})
        else:
            super().__setattr__(name, value)

    def _is_keras3_option(self, name: str) -> bool:
        """False for an attribute to which a legacy subclass gives a meaning of its own."""
        given = self._keras3.options.changed()
        if name in given or (name.startswith("ema_") and "use_ema" in given):
            return True
        return name not in self._hyper and not subclasses.mentions(type(self), name)

    @property
    def _trainable_variables(self) -> list[Variable]:
        """What `apply(grads)` and `stateless_apply` go by. It keeps no variable alive."""
        alive = (reference() for reference in self.__dict__["_trainable_variables"])
        return [variable for variable in alive if variable is not None]

    @_trainable_variables.setter
    def _trainable_variables(self, variables: Sequence[Variable]) -> None:
        self.__dict__["_trainable_variables"] = list(map(weakref.ref, variables))

    # The step

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        name: str | None = None,
        experimental_aggregate_gradients: bool = True,
    ) -> Any:
        """Take one step. Variables that the optimizer has not seen before get their slots."""
        pairs = gradients.native_pairs(grads_and_vars)
        self._note_variables([variable for _, variable in pairs])
        pairs = gradients.without_missing(pairs)
        self._make_state([variable for _, variable in pairs])
        if not pairs:
            return engine.finished()
        engine.check_context(aggregate=experimental_aggregate_gradients)
        with engine.updating():
            return engine.in_order(
                lambda pairs: self._process_and_step(pairs, name, experimental_aggregate_gradients),
                pairs,
            )

    def _process_and_step(self, pairs: Pairs, name: str | None, aggregate: bool) -> Any:
        options = self._keras3.options
        for value, variable in pairs:
            if gradients.is_overwritten(variable):
                self._keras3.overwrite(self, variable, value)
        pairs = [pair for pair in pairs if not gradients.is_overwritten(pair[1])]
        if options.loss_scale_factor is not None:
            pairs = [(engine.scaled(g, 1 / options.loss_scale_factor), v) for g, v in pairs]
        if aggregate:
            pairs = self._aggregate_gradients(self._transform_unaggregated_gradients(pairs))
        if self._sparse_as_dense:
            pairs = [(engine.densify(g, v), v) for g, v in pairs]
        if not options.gradient_accumulation_steps:
            return self._take_step(list(pairs), name)
        self._keras3.accumulate(self, list(pairs), lambda mean: self._take_step(mean, name))
        return math.convert_to_tensor(self.iterations)

    def _build_for_step(self, variables: Sequence[Variable]) -> None:
        """Make what the step needs, which cannot be done inside a wrapper's conditional branch."""

    def _apply_summed(self, pairs: Pairs, name: str | None) -> None:
        """A step for a wrapper, which has already summed the replicas' gradients."""
        self.apply_gradients(pairs, name=name, experimental_aggregate_gradients=False)

    def _note_variables(self, variables: Sequence[Variable]) -> None:
        if new := self._add_new_variables(variables):
            self._trainable_variables += [engine.owner(variable) for variable in new]

    def _make_state(self, variables: Sequence[Variable]) -> None:
        variables = [engine.native(variable) for variable in variables]
        # Other code is traced twice, as in Keras 2: its Python may draw random numbers.
        in_first_fit = self._is_stepped_by_keras and not self.built
        with (
            engine.outside_tracing(),
            engine.without_retracing() if in_first_fit else nullcontext(),
        ):
            self._create_all_weights(variables)
            self._keras3.create_state(self, variables)
            self._place_waiting_values()
        self.built = True

    def _create_all_weights(self, var_list: Sequence[Variable]) -> None:
        _ = self.iterations
        self._create_hypers()
        self._create_slots([engine.native(variable) for variable in var_list])

    def _take_step(self, pairs: Pairs, name: str | None) -> Any:
        variables = [variable for _, variable in pairs]
        apply_state = self._prepare(variables)
        pairs = list(self._transform_gradients(pairs))
        self._apply_decay_option(variables)
        # `apply_state` covers every device, so the first replica's serves them all.
        done = engine.merged(
            lambda strategy, pairs: self._distributed_apply(strategy, pairs, apply_state, name),
            pairs,
        )
        self._keras3.average(self, variables)
        return done

    def _apply_decay_option(self, variables: Sequence[Variable]) -> None:
        self._keras3.decay_weights(self, variables, self._keras3.decays)

    def _distributed_apply(
        self, distribution: Any, grads_and_vars: Pairs, apply_state: ApplyState, name: str | None
    ) -> Any:
        self._update_variables(distribution, grads_and_vars, apply_state)
        for _, variable in grads_and_vars:
            constraint = engine.owner(variable).constraint
            if constraint is not None:
                engine.update(distribution, variable, lambda v, c=constraint: v.assign(c(v)))
        return self.iterations.assign_add(1)

    # Hooks on the gradients

    def _transform_loss(self, loss: Tensor) -> Tensor:
        return loss

    def _get_gradients(
        self, tape: Any, loss: Tensor, var_list: Sequence[Variable], grad_loss: Tensor = None
    ) -> Pairs:
        return list(zip(tape.gradient(loss, var_list, grad_loss), var_list, strict=True))

    def _transform_unaggregated_gradients(self, grads_and_vars: Pairs) -> Pairs:
        return grads_and_vars

    def _aggregate_gradients(self, grads_and_vars: Pairs) -> Pairs:
        return self.gradient_aggregator(grads_and_vars)

    def _transform_gradients(self, grads_and_vars: Pairs) -> Pairs:
        for option in reversed(_CLIPPING) if self._clip_norm_first else _CLIPPING:
            limit = getattr(self, f"_{option}", None)
            if limit is not None:
                grads, variables = zip(*grads_and_vars, strict=True)
                clipped = gradients.clip(option, limit, grads)
                grads_and_vars = list(zip(clipped, variables, strict=True))
        for transform in self.gradient_transformers:
            grads_and_vars = transform(grads_and_vars)
        return grads_and_vars

    def _assert_valid_dtypes(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if not (tensor.dtype.is_floating or tensor.dtype.is_complex):
                raise ValueError(f"Invalid type {tensor.dtype.name}: only floats can be trained.")

    def _compute_gradients(
        self, loss: Any, var_list: Any, grad_loss: Tensor = None, tape: Any = None
    ) -> Pairs:
        tape, loss, variables = engine.record_loss(loss, var_list, tape, self._transformed_loss)
        return self._get_gradients(tape, loss, variables, grad_loss)

    def _transformed_loss(self, loss: Tensor) -> Tensor:
        factor = self._keras3.options.loss_scale_factor
        loss = self._transform_loss(loss)
        return loss if factor is None else loss * factor

    def minimize(
        self,
        loss: Any,
        var_list: Any,
        grad_loss: Tensor = None,
        name: str | None = None,
        tape: Any = None,
    ) -> Any:
        """Take one step on a loss: a function of no arguments, or a tensor that `tape` recorded."""
        pairs = self._compute_gradients(loss, var_list=var_list, grad_loss=grad_loss, tape=tape)
        return self.apply_gradients(pairs, name=name)

    def get_gradients(self, loss: Tensor, params: Any) -> Sequence[Tensor]:
        """The gradients of a loss in a graph."""
        return engine.graph_gradients(loss, [engine.native(v) for v in keras.tree.flatten(params)])

    def get_updates(self, loss: Tensor, params: Any) -> list[Any]:
        """The ops of one step on a loss in a graph."""
        pairs = list(zip(self.get_gradients(loss, params), params, strict=True))
        return engine.ops_to_run(lambda: self.apply_gradients(pairs))

    # Keras 3's interface

    def build(self, variables: Iterable[Variable]) -> None:
        """Make the slots for these variables. It can be called again, for others."""
        variables = [engine.native(variable) for variable in variables]
        self._note_variables(variables)
        owners = [engine.owner(variable) for variable in variables]
        self._trainable_variables = [v for v in owners if v.trainable] or [
            v for v in self._trainable_variables if v.trainable
        ]
        self._make_state(variables)

    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Sequence[Variable] | None = None
    ) -> None:
        variables = (
            self._trainable_variables if trainable_variables is None else trainable_variables
        )
        self._check_count(grads, variables)
        self.apply_gradients(list(zip(grads, variables, strict=True)))

    def stateless_apply(
        self,
        optimizer_variables: Sequence[Tensor],
        grads: Sequence[Tensor],
        trainable_variables: Sequence[Tensor],
    ) -> Any:
        self._check_count(grads, [v for v in self._trainable_variables if v.trainable])
        return engine.Base.stateless_apply(self, optimizer_variables, grads, trainable_variables)

    def _check_count(self, grads: Sequence[Tensor], variables: Sequence[Variable]) -> None:
        if len(grads) != len(variables):
            raise ValueError(
                f"{self._name} got {len(grads)} gradients for {len(variables)} trainable "
                "variables. Call `optimizer.build(model.trainable_variables)` first, and again "
                "after freezing or unfreezing layers."
            )

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Keras 3's training steps call this before they take gradients."""
        subclasses.check_trainable_by_fit(type(self))
        self._is_stepped_by_keras = True
        return self._transformed_loss(loss)

    def exclude_from_weight_decay(
        self, var_list: Sequence[Variable] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        """Spare variables from Keras 3's `weight_decay`. Names are regular expressions."""
        self._keras3.undecayed = {engine.key(variable) for variable in var_list or ()}
        self._keras3.undecayed_names = list(var_names or ())

    def finalize_variable_values(self, var_list: Sequence[Variable]) -> None:
        """Keras 3 calls this at the end of `fit()`."""
        schedules.read_as_number.discard(self)
        self._keras3.adopt_averages(self, var_list)

    @property
    def _model_variables_moving_average(self) -> list[Variable]:
        """What `keras.callbacks.SwapEMAWeights` reads."""
        if not self._keras3.options.use_ema:
            raise AttributeError("_model_variables_moving_average")
        self._make_state(self._trainable_variables)
        return [self.get_slot(variable, AVERAGE) for variable in self._trainable_variables]

    # Saving

    def get_config(self) -> dict[str, Any]:
        limits = {option: getattr(self, option) for option in _CLIPPING}
        return {
            "name": self._name,
            **{option: limit for option, limit in limits.items() if limit is not None},
            **{flag: True for flag in STANDALONE_FLAGS if getattr(self, f"_{flag}")},
            **self._keras3.options.changed(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        if "lr" in config:
            config["learning_rate"] = config.pop("lr")
        if isinstance(config.get("learning_rate"), dict):
            config["learning_rate"] = keras.optimizers.schedules.deserialize(
                config["learning_rate"], custom_objects
            )
        return cls(**config)

    def save_own_variables(self, store: Any) -> None:
        saving.save(self, store)

    def load_own_variables(self, store: Any) -> None:
        saving.load(self, store)
