"""The legacy classes behind the constructors of standalone Keras."""

from typing import Any

from optcatalog.eras import ERAS, Era
from optcatalog.traits import Trait
from optcompat._algorithms import CLASSES
from optcompat._arguments import bind_arguments
from optcompat._lookup import Lookup
from optcompat._phase import followed
from optcompat._protocols.get_updates import BuiltInUpdates
from optcompat._registry import register


def standalone_lookup(era_name: str, module: str) -> Lookup:
    era = ERAS[era_name]
    return Lookup(era, {name: _with_constructor_of(era, name, module) for name in era.classes})


def _with_constructor_of(era: Era, name: str, module: str) -> Any:
    base: Any = CLASSES[name]

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        era = followed(cls._era)
        given = bind_arguments(name, era.classes[name].positional, args, kwargs)
        norm, value = given.pop("clipnorm", None), given.pop("clipvalue", None)
        switches = {"sparse_as_dense": era.has(Trait.SPARSE_AS_DENSE), "clip_norm_first": True}
        by_norm = "global_clipnorm" if era.has(Trait.GLOBAL_CLIPNORM) else "clipnorm"
        limits = {by_norm: norm or None, "clipvalue": value or None}  # 0 was no limit.
        base.__init__(self, **{**era.classes[name].defaults, **switches, **limits, **given})

    members = {"__init__": __init__, "__module__": module, "__doc__": base.__doc__, "_era": era}
    cls: Any = type(name, (base, BuiltInUpdates), members)
    # Its config is complete, so it is saved as `optcompat>Adam`, say, and loads as the base class.
    # The base is registered again because the last class to take a name is the one that loads.
    register(cls)
    register(base)
    return cls
