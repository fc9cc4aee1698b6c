"""Expressions that are written once, and evaluated later on each release.

`names.layer(layers.Dense(3), names.ROWS)` calls nothing. Its text is the probe's name, and it knows
which public names of Keras it mentions.
"""

import operator


class Expression:
    def __init__(self, text, evaluate, paths=(), path=None):
        self._text, self._evaluate, self._path = text, evaluate, path
        self._paths = frozenset(paths) | ({path} if path else set())

    def __repr__(self):
        return self._text

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Expression(
            "{}.{}".format(self, name).lstrip("."),
            lambda scope: getattr(evaluate(self, scope), name),
            self._paths,
            self._path and "{}.{}".format(self._path, name),
        )

    def __call__(self, *args, **kwargs):
        written = [*map(repr, args), *("{}={!r}".format(*item) for item in kwargs.items())]
        return _combined(
            "{}({})".format(self, ", ".join(written)),
            lambda function, args, kwargs: function(*args, **kwargs),
            self,
            args,
            kwargs,
        )

    def __getitem__(self, key):
        return _combined("{}[{!r}]".format(self, key), operator.getitem, self, key)

    def __add__(self, other):
        return _combined("({} + {!r})".format(self, other), operator.add, self, other)

    def __mul__(self, other):
        return _combined("({} * {!r})".format(self, other), operator.mul, self, other)

    __iter__ = None  # `__getitem__` would make it endless.


def _combined(text, function, *parts):
    return Expression(text, lambda scope: function(*evaluate(parts, scope)), paths_in(parts))


def evaluate(value, scope):
    """The value, with each expression in it evaluated among the scope's attributes."""
    if isinstance(value, Expression):
        return value._evaluate(scope)
    if isinstance(value, dict):
        return {key: evaluate(item, scope) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(evaluate(item, scope) for item in value)
    return value


def paths_in(value):
    """The paths, such as `keras.layers.Dense`, that the expressions in a value mention."""
    if isinstance(value, Expression):
        return value._paths
    items = value.values() if isinstance(value, dict) else value
    return set().union(*map(paths_in, items)) if isinstance(value, (dict, list, tuple)) else set()


def module(path):
    """A module of Keras, written by its last name."""
    found = Expression("keras", lambda scope: scope.keras, path="keras")
    for name in path.split("."):
        found = getattr(found, name)
    found._text = name
    return found


def each(owner, listed):
    """The members of a module that a string lists."""
    return [getattr(owner, name) for name in listed.split()]


names = Expression("", lambda scope: scope)
"""Its attributes are the names in `measures.py` and `arrays.py`, such as `keras` and `tf`."""
