"""Programs written against a release keep working: its names, parameters and flags are all here.

`python tests/test_released.py` prints the installed interface. At a release, that is added to
fixtures/stored/.
"""

import inspect
from pathlib import Path

import keras
import pytest
import typer

import optcompat
import optmigrate
from optmigrate._cli import build_app

RELEASES = sorted((Path(__file__).parents[1] / "fixtures/stored").glob("interface*.txt"))
HOOKS = ("_create_", "_resource_", "_prepare", "_set_hyper", "_get_hyper", "_decayed_lr")
HOOKS += ("_serialize_hyperparameter", "_fallback_apply_state", "__init__")


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith(("optcompat", "optmigrate"))


def parameters(path, function):
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        default = "" if p.default is p.empty else f"={p.default!r}".partition(" at 0x")[0]
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{path}({'*' if p.kind is p.VAR_POSITIONAL else '**'})"
        elif p.name not in ("self", "cls"):
            yield f"{path}({p.name}{default})"
            if p.kind is not p.KEYWORD_ONLY:
                yield f"{path}({position}: {p.name})"


def members(path, cls):
    for base in cls.__mro__[1:]:
        if base.__name__ in (*optcompat.__all__, *optmigrate.__all__) or issubclass(cls, Exception):
            yield f"{path} is a {base.__name__}"
    for name in dir(cls):
        if name.startswith("_") and not name.startswith(HOOKS):
            continue
        yield f"{path}.{name}"
        member = getattr(cls, name)
        if inspect.isroutine(member) and is_ours(member):
            yield from parameters(f"{path}.{name}", member)


def names(module):
    for name in module.__all__:
        path, thing = f"{module.__name__}.{name}", getattr(module, name)
        yield path
        if inspect.ismodule(thing):
            yield from names(thing)
        elif inspect.isclass(thing):
            yield from members(path, thing)
        else:
            yield from parameters(path, thing)


def flags():
    for name, command in typer.main.get_command(build_app()).commands.items():
        for position, option in enumerate(command.params):
            if option.param_type_name == "argument":
                yield f"optmigrate {name} <argument {position}>"
            else:
                yield from (f"optmigrate {name} {flag}" for flag in option.opts)


def interface():
    return {*names(optcompat), *names(optmigrate), *flags()}


def without_repeats(lines):
    """Of the optimizers' members, only those of our own that the base class does not have too."""

    def repeats(line):
        head, _, call = line.partition("(")
        owner, _, member = head.rpartition(".")
        if owner.count(".") == 0 or " is a " in line or member[0].isupper() or member == "__init__":
            return False
        inherited = f"optcompat.Optimizer.{member}{'(' + call if call else ''}" in lines
        is_keras = not call and hasattr(keras.optimizers.Optimizer, member)
        is_class = owner.rpartition(".")[2][0].isupper()
        of_exception = hasattr(OSError, member)
        return is_class and (
            is_keras or of_exception or (inherited and owner != "optcompat.Optimizer")
        )

    return sorted(line for line in lines if not repeats(line))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_is_gone(release):
    assert sorted(set(release.read_text().splitlines()) - interface()) == []


if __name__ == "__main__":
    print("\n".join(without_repeats(interface())))
