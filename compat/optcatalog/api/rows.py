"""The five kinds of difference between Keras 2's interface and Keras 3's.

A path is dotted from `keras`, `tensorflow` or `numpy`: `keras.layers.core`, `keras.Model.fit`.
`keras` stands for every way to reach it, `tf.keras` among them.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from optcatalog.eras import EVERY_ERA, Era


@dataclass(frozen=True, eq=False)
class Row:
    _: KW_ONLY
    eras: tuple[Era, ...] = EVERY_ERA


@dataclass(frozen=True, eq=False)
class Moved(Row):
    """A module or a name that Keras 3 has elsewhere. A module's members move with it."""

    old: str
    new: str


@dataclass(frozen=True, eq=False)
class Arguments(Row):
    """A class, function or method that Keras 2 called differently."""

    path: str
    positional: tuple[str, ...] = ()
    """The old order, under the old names, where Keras 3 has another."""
    if_name_first: bool = False
    """The order holds only if the first argument is a string, as in `add_weight("w", shape)`."""
    unless_given: tuple[str, ...] = ()
    """Nor does it hold for a call with one of these keywords."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    """Keywords that are gone, and have no effect on the results."""
    overridden: Mapping[str, str] = field(default_factory=dict)
    """Keywords that were ignored beside another one, where Keras 3 refuses the two together."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The old defaults that differ, under the new names."""
    values: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    """For a keyword under its new name, the old values that are spelled differently now."""
    as_tuple: tuple[str, ...] = ()
    """Shapes, under their new names, for which a bare number would do."""
    as_int: tuple[str, ...] = ()
    """Sizes, under their new names, for which a float or a tensor would do."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Keywords that are gone and do matter, each with the way out. None and False are dropped."""
    helper: str | None = None
    """The path of a function that makes the call, as `helper(keras3_callable, *args, **kwargs)`.
    It gets the new names, and the dropped keywords too."""
    for_helper: tuple[str, ...] = ()
    """The keywords, under their old names, with which a call cannot do without the helper."""
    only_this_name: bool = False
    """Keras 3 made this name an alias. The row does not hold for the thing's other names."""

    @property
    def old_keywords(self) -> set[str]:
        """Those that Keras 3 does not take as they are."""
        return {*self.renamed, *self.dropped, *self.refused, *self.for_helper}


@dataclass(frozen=True, eq=False)
class Replaced(Row):
    """A name that is gone, and needs code. It may be a class's: `keras.Model.fit_generator`."""

    old: str
    helper: str
    """The path of what does the same. For a class's member, it takes the object first."""
    plain: str | None = None
    """The same in plain Keras 3, where that is sure to be right: a path, or a member's name."""
    is_attribute: bool = False
    """Whether the member is read, not called."""
    is_common: bool = False
    """Whether other libraries' models have the member too, so that its name tells nothing."""


@dataclass(frozen=True)
class Signs:
    """What in a project's source shows that it may depend on a behaviour.

    Any one entry is enough, provided that each of `together_with` shows in the project too. Signs
    are coarse, so that they cannot miss. `optmigrate port` takes away what a run does not need.
    """

    paths: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    """Read, called or defined on any object."""
    assigned: tuple[str, ...] = ()
    """Attributes that are assigned to, such as `trainable`."""
    keywords: tuple[str, ...] = ()
    strings: tuple[str, ...] = ()
    bases: tuple[str, ...] = ()
    """Paths of classes that the project derives from."""
    words: tuple[str, ...] = ()
    """Regular expressions, each for the whole of a name or a string in any role."""
    together_with: tuple["Signs", ...] = ()
    eras: tuple[Era, ...] = EVERY_ERA
    """The eras in which these are signs."""


TRAINS = Signs(
    words=("compile|apply_gradients|minimize", "(fit|evaluate)(_generator)?|(train|test)_on_batch")
)
"""Many behaviours make no difference to a program that only predicts."""


@dataclass(frozen=True, eq=False)
class Behaviour(Row):
    """Code that runs on both, and does something else on Keras 3."""

    name: str
    """What `optcompat.enable` takes, and the name of its file in `optcompat._shims.behaviours`."""
    description: str
    """What Keras 2 did, in one sentence."""
    signs: tuple[Signs, ...] = ()
    """Any one of these is enough."""
    needs: tuple[str, ...] = ()
    """The behaviours that are switched on with it."""
    tensorflow_only: bool = False
    """Whether it is about TensorFlow's own objects. On other backends `enable` refuses it."""
    per_model: bool = False
    """Whether `keras2_model` can give it to one model alone."""
    per_layer: tuple[str, ...] = ()
    """The layers that it is about, if `optcompat.legacy.layers` has a class for each."""


@dataclass(frozen=True, eq=False)
class NotCovered(Row):
    """A module, a name or a class's member that is gone and is not brought back."""

    old: str
    way_out: str

    def message(self, path: str | None = None) -> str:
        """For the row's own path, or for one inside it."""
        return f"`{path or self.old}` is gone in Keras 3, and is not brought back. {self.way_out}"
