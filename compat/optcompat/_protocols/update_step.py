"""The way of tf.keras 2.11 to 2.15: `update_step(gradient, variable)` updates one variable."""

import inspect
import warnings
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

import keras

from optcatalog.eras import TF215
from optcompat._backend import engine, math
from optcompat._by_identity import is_among
from optcompat._core import gradients, optimizer, subclasses
from optcompat._core.schedules import Schedule
from optcompat._errors import UnsupportedError
from optcompat._protocols import hooks
from optcompat._rule import ApplyState, Pairs, Tensor, Variable

_REFUSED = ("decay", "schedule_decay", "gradient_aggregator", "gradient_transformers")
_WITHOUT_EFFECT = ("gradients_clip_option", "ema_option", "is_legacy_optimizer")
BUILT_IN: dict[str, type] = {}
"""The classes of `optcompat.experimental`, which enter themselves here."""


class Optimizer(optimizer.Optimizer):
    """The base class of tf.keras 2.11 to 2.15.

    A subclass sets `_learning_rate` to `_build_learning_rate(rate)`, makes its state in `build`
    with `add_variable_from_reference`, and writes `update_step` and `get_config`.
    """

    _era = TF215
    _writes_update_step: ClassVar[bool] = True
    _steps_running = 0

    def __init__(
        self,
        name: str | None,
        weight_decay: Any = 0,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        jit_compile: bool = True,
        **kwargs: Any,
    ) -> None:
        limits = {"clipnorm": clipnorm, "clipvalue": clipvalue, "global_clipnorm": global_clipnorm}
        kwargs.update(limits, name=name, weight_decay=weight_decay, jit_compile=jit_compile)
        kwargs.update(use_ema=use_ema, ema_momentum=ema_momentum)
        self._init_legacy_base({**kwargs, "ema_overwrite_frequency": ema_overwrite_frequency})
        _ = self.iterations

    def _init_legacy_base(self, kwargs: dict[str, Any]) -> None:
        """Call the legacy constructor that comes next."""
        if kwargs.pop("lr", None) is not None:
            warnings.warn(
                "`lr` is ignored, as it was in tf.keras 2.11 to 2.15. "
                "Pass `learning_rate` to set the rate.",
                stacklevel=3,
            )
        if refused := [keyword for keyword in _REFUSED if keyword in kwargs]:
            raise ValueError(
                f"The optimizers of tf.keras 2.11 and later do not take `{refused[0]}`. "
                "Use the legacy class of the same name."
            )
        self.jit_compile = kwargs.pop("jit_compile", True)  # Kept for the config alone.
        self._mesh = kwargs.pop("mesh", None)
        kwargs = {keyword: v for keyword, v in kwargs.items() if keyword not in _WITHOUT_EFFECT}
        super().__init__(**self._legacy_arguments(kwargs))
        self._keras3.average_starts_at_first_update = False

    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return kwargs

    def _is_keras3_option(self, name: str) -> bool:
        return True

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_learning_rate":
            self._hyper.pop("learning_rate", None)
            self._set_hyper("learning_rate", value)
            return
        super().__setattr__(name, value)
        if name in self.__dict__ and engine.is_variable(value) and name not in _BASE_ATTRIBUTES:
            self._adopt_variable(name, value)

    def _adopt_variable(self, name: str, variable: Variable) -> None:
        """Save a variable that the subclass made itself and keeps in an attribute."""
        if not is_among(variable, self._state()):
            self._named[name] = engine.native(variable)
            self._track(name, variable)
            if name in self._loaded_early:
                engine.assign(variable, self._loaded_early.pop(name))

    # The rate

    def _build_learning_rate(self, learning_rate: Any) -> Any:
        if isinstance(learning_rate, Schedule):
            return learning_rate
        return self._new_variable(
            "learning_rate", (), "float32", learning_rate, **engine.once_per_step()
        )

    @property
    def _learning_rate(self) -> Any:
        return self._get_hyper("learning_rate")

    @property  # type: ignore[misc]  # `__setattr__` does the setting.
    def learning_rate(self) -> Any:
        """Under a schedule, the rate of the step that is running, or else of the last one."""
        if "learning_rate" not in self._hyper:
            raise AttributeError("learning_rate")
        rate = self._learning_rate
        if not isinstance(rate, Schedule):
            return rate
        step = math.convert_to_tensor(self.iterations)
        return math.convert_to_tensor(
            rate(step if self._steps_running else math.maximum(step - 1, 0))
        )

    lr = _current_learning_rate = property(lambda self: self.learning_rate)

    def _step_rate(self, dtype: Any) -> Tensor:
        rate = self.learning_rate  # A subclass may have its own.
        return math.cast(rate, dtype)

    def _may_drop_schedule(self) -> bool:
        return False

    def _serialize_hyperparameter(self, hyperparameter: Any) -> Any:
        by_name = isinstance(hyperparameter, str) and hyperparameter in self._hyper
        return self._as_config(self._hyper[hyperparameter] if by_name else hyperparameter)

    # State

    def build(self, var_list: Iterable[Variable]) -> None:
        if self._writes_update_step and getattr(self, "_built", False):
            return
        variables = [engine.native(variable) for variable in var_list]
        self._build_index_dict(variables)
        super().build(variables)

    def _build_index_dict(self, var_list: Sequence[Variable]) -> None:
        self._index_dict = {self._var_key(v): index for index, v in enumerate(var_list)}

    def _var_key(self, variable: Variable) -> Hashable:
        return engine.key(variable)

    def add_variable_from_reference(
        self,
        model_variable: Variable,
        variable_name: str,
        shape: Sequence[int] | None = None,
        initial_value: Any = None,
    ) -> Variable:
        """A slot. If state was loaded before `build`, it is the loaded one."""
        name = self._unused_name(self._var_key(model_variable), variable_name)
        if initial_value is not None:
            shape = keras.ops.shape(initial_value)
        return self.add_slot(
            model_variable, name, "zeros" if initial_value is None else initial_value, shape
        )

    def add_variable(
        self,
        shape: Sequence[int] | None,
        dtype: Any = None,
        initializer: Any = "zeros",
        name: str | None = None,
    ) -> Variable:
        name = self._unused_name(None, name or "Variable")
        variable = self.add_weight(name, shape or (), dtype or keras.config.floatx(), initializer)
        self._weights.append(variable)
        return variable

    def _unused_name(self, owner: Hashable, name: str) -> str:
        """Each call makes a variable of its own, whether or not its name is new."""
        uses = self.__dict__.setdefault("_uses_of_names", {})
        count = uses[owner, name] = uses.get((owner, name), -1) + 1
        return f"{name}_{count}" if count else name

    @property
    def _variables(self) -> list[Variable]:
        return self._weights

    # The step

    def compute_gradients(self, loss: Any, var_list: Any, tape: Any = None) -> Pairs:
        return super()._compute_gradients(loss, var_list, tape=tape)

    def _compute_gradients(
        self, loss: Any, var_list: Any, grad_loss: Tensor = None, tape: Any = None
    ) -> Pairs:
        return self.compute_gradients(loss, var_list, tape=tape)

    def minimize(self, loss: Any, var_list: Any, tape: Any = None) -> Any:  # type: ignore[override]
        return self.apply_gradients(self.compute_gradients(loss, var_list, tape))

    def aggregate_gradients(self, grads_and_vars: Iterable[tuple[Any, Any]]) -> Pairs:
        return super()._aggregate_gradients(gradients.native_pairs(grads_and_vars))

    def _aggregate_gradients(self, grads_and_vars: Pairs) -> Pairs:
        return self.aggregate_gradients(grads_and_vars)

    def apply_gradients(  # type: ignore[override]
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
        experimental_aggregate_gradients: bool = True,
    ) -> Any:
        pairs = gradients.native_pairs(grads_and_vars)
        self._build_for_step([variable for _, variable in pairs])
        aggregate = experimental_aggregate_gradients and not skip_gradients_aggregation
        self._steps_running += 1  # A count, since each replica has a thread.
        try:
            return super().apply_gradients(pairs, name, aggregate)
        finally:
            self._steps_running -= 1

    def _build_for_step(self, variables: Sequence[Variable]) -> None:
        if variables and type(self).build is not Optimizer.build and self._protocol is PROTOCOL:
            with engine.outside_tracing():
                self.build(variables)
        elif "_index_dict" not in self.__dict__:
            self._build_index_dict(variables)

    def _apply_summed(self, pairs: Pairs, name: str | None) -> None:
        self.apply_gradients(pairs, skip_gradients_aggregation=True)

    def _clip_gradients(self, grads: Sequence[Tensor]) -> Sequence[Tensor]:
        for option in ("clipnorm", "global_clipnorm", "clipvalue"):
            if limit := getattr(self, option):  # Only the first that is set, and 0 is no limit.
                return gradients.clip(option, limit, grads)
        return grads

    def _transform_gradients(self, grads_and_vars: Pairs) -> Pairs:
        clipped = self._clip_gradients([gradient for gradient, _ in grads_and_vars])
        return list(zip(clipped, (variable for _, variable in grads_and_vars), strict=True))

    def _use_weight_decay(self, variable: Variable) -> bool:
        return self._keras3.decays(variable)

    def _apply_weight_decay(self, variables: Sequence[Variable]) -> None:
        self._keras3.decay_weights(self, variables, self._use_weight_decay)

    def _apply_decay_option(self, variables: Sequence[Variable]) -> None:
        self._apply_weight_decay(variables)

    def _check_sparse_variable(self, variable: Variable) -> None:
        """A constraint is allowed."""

    def _update_variables(self, strategy: Any, pairs: Pairs, apply_state: ApplyState) -> None:
        if not self._writes_update_step:
            super()._update_variables(strategy, pairs, apply_state)
            return

        def update(variable: Variable, gradient: Tensor) -> None:
            self._update_step(engine.with_distinct_rows(gradient), variable)
            if engine.is_sparse(gradient):
                engine.end_sparse_access(variable)

        for gradient, variable in pairs:
            engine.update(strategy, variable, update, gradient)

    def _update_step(self, gradient: Tensor, variable: Variable) -> None:
        if self._var_key(variable) not in self._index_dict:
            raise KeyError(
                f"{self._name} was not built for {variable.name}. Before the first step, call "
                "`optimizer.build(variables)` with all the variables that it is to train."
            )
        self.update_step(gradient, variable)

    def update_step(self, gradient: Tensor, variable: Variable) -> None:
        raise NotImplementedError(f"{type(self).__name__} must write `update_step`.")

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "jit_compile": self.jit_compile}
        config.pop("decay", None)
        return config


_BASE_ATTRIBUTES = ("_iterations", "_m_cache")
_OWN_METHODS = ("update_step", "_update_step", "_backend_update_step")


def takes_no_rate(cls: Any) -> bool:
    """Keras 3 gave `update_step` a third argument, the rate."""
    parameters = inspect.signature(cls.update_step).parameters.values()
    return len(parameters) == 3 or not subclasses.overrides(
        cls, "update_step", "_backend_update_step"
    )


def _is_used_by(cls: type) -> bool:
    if subclasses.overrides(cls, "_resource_apply_dense", "_create_slots", "get_updates"):
        return False
    own_step = bool(subclasses.overrides(cls, *_OWN_METHODS))
    return (
        own_step or issubclass(cls, Optimizer) or subclasses.mentions(cls, "_build_learning_rate")
    )


def _adapt(cls: Any) -> None:
    """Under `install`, the class may have found a legacy base by the name that it asked for."""
    if not issubclass(cls, Optimizer):
        subclasses.replace_bases(cls, lambda base: BUILT_IN.get(base.__name__, Optimizer))
    if subclasses.overrides(cls, *_OWN_METHODS):
        cls._writes_update_step = True
    hooks.give_native_variables(cls)


def _check(cls: type) -> None:
    if not takes_no_rate(cls):
        raise UnsupportedError(
            f"{cls.__name__} has Keras 3's `update_step`, which takes the rate and which optcompat "
            "never calls. Derive it from Keras 3's Optimizer."
        )
    hooks.check_backend(cls)


PROTOCOL = subclasses.Protocol(_is_used_by, _adapt, _check)
