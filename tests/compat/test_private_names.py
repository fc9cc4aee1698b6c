"""When Keras or TensorFlow renames something private, the shims stop with its name."""

import ast
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from types import CodeType

import keras
import numpy as np
import pytest

import optcompat
from optcompat._hooks.patches import Patches
from optcompat._keras import checks, lookup, names

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "compat/optcompat"
LISTED = [(path, name) for path, listed in names.ATTRIBUTES.items() for name in listed.split()]


def assert_refused(name):
    with pytest.raises(optcompat.UnsupportedError, match=f"{name}`.*pip install"):
        optcompat.install()
    assert optcompat._shims.current() is None


@pytest.mark.parametrize("path", names.IMPORTED.values())
def test_a_name_that_has_moved_is_an_error(path, monkeypatch):
    module, _, name = path.partition(":")
    found = pkgutil.resolve_name(f"{module}:")
    if name:
        monkeypatch.delattr(found, name)
    else:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(optcompat.UnsupportedError, match=re.escape(module)):
        optcompat.install()


def renamed(code, name):
    def new(item):
        if isinstance(item, CodeType):
            return renamed(item, name)
        return f"{name}_moved" if isinstance(item, str) and item == name else item

    parts = {part: tuple(map(new, getattr(code, part))) for part in ("co_names", "co_consts")}
    return code.replace(**parts)


@pytest.mark.parametrize(("path", "name"), [x for x in LISTED if checks.is_expected(x[1])])
def test_an_attribute_that_is_renamed_is_an_error(path, name, monkeypatch):
    owner = lookup.find(path)
    for function in set(checks.functions_of(owner)):
        monkeypatch.setattr(function, "__code__", renamed(function.__code__, name))
    for holder in getattr(owner, "__mro__", [owner]):
        if name in vars(holder):
            monkeypatch.delattr(holder, name)
    assert_refused(name)


def test_replacing_what_is_not_there_adds_nothing():
    with Patches() as patches:
        with pytest.raises(optcompat.UnsupportedError, match=r"`Model\.absent`"):
            patches.replace(keras.Model, absent=print)
        with pytest.raises(optcompat.UnsupportedError, match=r"`Model\.absent`"):
            patches.wrap(keras.Model, "absent")
        assert not hasattr(keras.Model, "absent")


@pytest.mark.slow
def test_the_optimizers_work_when_every_listed_name_is_gone():
    program = f"""
import pkgutil, runpy, keras
for path in runpy.run_path({names.__file__!r})["IMPORTED"].values():
    module, _, name = path.partition(":")
    if name and module.startswith("keras") and name not in ("Trainer", "BaseOptimizer"):
        found = pkgutil.resolve_name(module + ":")
        # Keras's own code keeps its globals, as it would after a renaming.
        def hide(self, wanted, name=name, base=type(found)):
            if wanted == name and __import__("sys")._getframe(1).f_code.co_name == "resolve_name":
                raise AttributeError(wanted)
            return base.__getattribute__(self, wanted)
        found.__class__ = type("Hiding", (type(found),), {{"__getattribute__": hide}})
import optcompat
weight = keras.Variable(1.0)
optcompat.SGD(0.25).apply([keras.ops.convert_to_tensor(2.0)], [weight])
print(float(weight.numpy()), isinstance(optcompat._keras.Functional, optcompat._keras.lookup.Gone))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["0.5", "True"], done.stderr


def nodes(*folders):
    files = [file for folder in folders for file in folder.rglob("*.py")]
    return [(file, node) for file in files for node in ast.walk(ast.parse(file.read_text()))]


def test_no_other_module_imports_a_private_path():
    imports = [
        (file.name, getattr(node, "module", None) or node.names[0].name)
        for file, node in nodes(PACKAGE)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert [x for x in imports if x[1].startswith(("keras.src", "tensorflow.python"))] == []


def test_each_private_attribute_that_the_shims_use_is_listed():
    """One that Keras's source has, that is read on another object, and is no optimizer's."""
    source = "".join(f.read_text("utf-8") for f in Path(keras.__file__).parent.rglob("*.py"))
    ours = set()
    for _, node in nodes(PACKAGE / "_core", PACKAGE / "_protocols"):
        ours.add(getattr(node, "attr", None) or getattr(node, "name", None))
    shims = [PACKAGE / name for name in ("_shims", "_model", "_graph", "_layers", "_keras")]
    used = {
        node.attr
        for _, node in nodes(*shims)
        if isinstance(node, ast.Attribute)
        and re.fullmatch(r"_[a-zA-Z]\w*", node.attr)
        and getattr(node.value, "id", None) not in ("self", "cls")
    }
    keras_has = set(re.findall(r"(?<=\.)_\w+|(?<=def )_\w+", source))
    assert (used & keras_has) - ours - {name for _, name in LISTED} == set()


@pytest.mark.parametrize("version", ["3.9.2", f"3.{lookup.NEWEST[1] + 1}.0", "4.0.0"])
def test_the_shims_refuse_an_untested_keras_and_the_optimizers_do_not(version, monkeypatch):
    monkeypatch.setattr(keras, "__version__", version)
    for start in (optcompat.install, lambda: optcompat.enable("logged_lr")):
        with pytest.raises(optcompat.UnsupportedError, match=f"Keras {version}.*pip install"):
            start()
    weight = keras.Variable(1.0)
    optcompat.SGD(0.25).apply([np.float32(2)], [weight])
    assert weight.numpy() == 0.5


def test_the_package_admits_the_keras_that_the_shims_take():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (required,) = [line for line in project["dependencies"] if line.startswith("keras>")]
    assert f"'{required}'" in lookup.WAY_OUT
