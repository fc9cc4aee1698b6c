"""Keras 2's way of training for one model, while all others stay Keras 3's.

The behaviours whose row has `per_model` are applied to a subclass of `keras.Model`, in place of
that class. What they change elsewhere, as in Keras's losses, acts only while such a model runs.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import keras

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcompat import _shims
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stage, Stock
from optcompat._hooks.patches import Patches, owner_of
from optcompat._keras.checks import require_tested_keras
from optcompat._model import running
from optcompat._phase import state
from optcompat._registry import register

AnyModel = TypeVar("AnyModel", bound=keras.Model)

_ENTRIES = ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch", "predict_on_batch")
_KEY = "keras2_model"


def keras2_model(model: AnyModel, era: str = DEFAULT_ERA) -> AnyModel:
    """Give one model the era's loss, metrics, data feeds and rules on what trains. Returns it.

    Call it before the first `compile`. A `.keras` file of the model remembers this.
    """
    if isinstance(model, Keras2Model) and model.keras2_era.spelling == era_named(era).spelling:
        return model
    if model.compiled:
        raise ValueError(f"`{model.name}` is compiled already. Call keras2_model before compile.")
    chosen = _shims.era_for(era) if state.era else era_named(era)
    cls: Any = getattr(type(model), "keras3_class", type(model))
    object.__setattr__(model, "__class__", _with_base(cls, chosen.spelling))
    return model


@register
class Keras2Model:
    """The first base of such a model. A file names it, and the model's own class beside the era."""

    keras3_class: Any
    keras2_era: Era

    def get_config(self) -> dict[str, Any]:
        cls = self.keras3_class
        registered = keras.saving.get_registered_name(cls)
        name = {"module": cls.__module__, "class_name": cls.__name__, "registered_name": registered}
        return {**cls.get_config(self), _KEY: {"era": self.keras2_era.spelling, "class": name}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> keras.Model:
        ours = config[_KEY]
        saved = {**ours["class"], "config": {k: v for k, v in config.items() if k != _KEY}}
        return keras2_model(keras.saving.deserialize_keras_object(saved), ours["era"])


@functools.cache
def _with_base(cls: Any, era: str) -> type:
    """The model's class, with Keras 2's base just before `keras.Model` in its order of bases."""
    members = {"keras3_class": cls, "__module__": cls.__module__}
    made = type(cls)(cls.__name__, (Keras2Model, cls, _base(era)), members)
    # It is saved under the name of `Keras2Model`, and the last class to take a name is loaded.
    keras.saving.register_keras_serializable("optcompat", Keras2Model.__name__)(made)
    register(Keras2Model)
    return made


@functools.cache
def _base(spelling: str) -> type:
    require_tested_keras()
    _note_which_model_runs()
    era = era_named(spelling)

    class Model(keras.Model):  # Under this name, its stages find their stated order.
        keras2_era = era

        def compile_from_config(self, config: dict[str, Any]) -> None:
            """Keras passes over a class that has its own `compile`."""
            self.compile(**keras.saving.deserialize_keras_object(config))
            if self.optimizer is not None and self.built:
                self.optimizer.build(self.trainable_variables)

    for row in rows_of(Behaviour, era):
        if row.per_model and (ON_TENSORFLOW or not row.tensorflow_only):
            _shims.shim_module(row.name).install(_ForOneClass(row.name, Model, era), era)
    return Model


@functools.cache
def _note_which_model_runs() -> None:
    """A callback of a Keras 2 model may call a plain one, so this is around all models."""

    def enter(stock: Stock, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
        with running.model(model):
            return stock(model, *args, **kwargs)

    for name in _ENTRIES:
        Patches().wrap(keras.Model, name)(enter)


class _ForOneClass(Patches):
    """Takes a behaviour's changes to `Model` and `Layer` to one class. They are never undone."""

    def __init__(self, shim: str, cls: type, era: Era) -> None:
        super().__init__(shim)
        self._cls, self._era = cls, era

    def set(self, target: object, /, **values: Any) -> None:
        for name, value in values.items():
            if _is_base_of_models(target):
                setattr(self._cls, name, value)
            elif inspect.isfunction(getattr(target, name, None)):
                self.wrap(target, name)(functools.partial(_in_place_of_stock, value))

    def replace(self, target: object, /, **values: Any) -> None:
        for name in values:
            owner_of(target, name)
        self.set(target, **values)

    def replace_setter(self, target: type, name: str, setter: Callable[..., None]) -> None:
        setattr(self._cls, name, getattr(self._cls, name).setter(setter))

    def wrap(self, target: object, name: str) -> Callable[[Stage], Stage]:
        is_ours = _is_base_of_models(target)
        if is_ours and name not in vars(self._cls):
            self._pass_to_super(name)
        add = Patches(self.shim).wrap(self._cls if is_ours else target, name)

        def decorate(stage: Stage) -> Stage:
            def unless_on_for_all(stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
                is_on = self.shim in _shims.switched_on()
                if is_ours and state.era:
                    _shims.era_for(self._era.spelling)
                if is_on or not (is_ours or running.era() is self._era):
                    return stock(*args, **kwargs)
                return stage(stock, *args, **kwargs)

            add(unless_on_for_all)
            return stage

        return decorate

    def _pass_to_super(self, name: str) -> None:
        cls, inherited = self._cls, getattr(keras.Model, name)
        if isinstance(inherited, property):
            setattr(cls, name, inherited.getter(lambda model: getattr(super(cls, model), name)))
            return

        @functools.wraps(inherited)
        def method(model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(super(cls, model), name)(*args, **kwargs)

        setattr(cls, name, method)


def _is_base_of_models(target: object) -> bool:
    return target is keras.Model or target is keras.Layer


def _in_place_of_stock(function: Stock, stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)
