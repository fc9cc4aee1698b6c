"""Each row of the catalog is honoured by every command that it concerns.

The cases are drawn from the rows, so a new row is tested by being there. This file has `run` and
`convert`; `migrate/codemod/test_rows.py` puts the same rows through `rewrite`.
"""

import contextlib
import functools
import importlib.util
from types import ModuleType

import pytest

import optcompat
from optcatalog.api import paths, rows_of
from optcatalog.api.releases import interface
from optcatalog.api.rows import Behaviour, NotCovered, Replaced
from optcatalog.eras import EVERY_ERA, Release
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import load, put, replace_everywhere
from optmigrate import ModelError
from optmigrate._models import build_model
from optmigrate._models.context import Context
from optmigrate._models.repairs import LayerConfig, apply_repairs

KERAS3 = interface("keras3")
VERSIONS = {"keras2.2": "2.2.4", "keras2.3": "2.3.1", "tf2.10": "2.10.0", "tf2.15": "2.15.0"}
each_era = pytest.mark.parametrize("era", EVERY_ERA, ids=lambda era: era.name)


def reached(path):
    first, *rest = path.split(".")
    return functools.reduce(getattr, rest, load(first))


def imported(path):
    parent, _, name = path.rpartition(".")
    if parent.startswith("tensorflow.") and parent.count(".") == 1 and "keras" not in parent:
        return reached(path)  # An import would make a second copy of `tf.image` or `tf.nn`.
    names = {}
    exec(f"from {parent} import {name} as found", names)
    return names["found"]


def spellings(path):
    roots = ("keras", "tensorflow.keras", "tensorflow.compat.v1.keras", "tensorflow.python.keras")
    return [root + path[5:] for root in roots] if path.startswith("keras.") else [path]


@each_era
def test_run_gives_each_name(era):
    wrong = []
    with optcompat.enable("old_names", era=era.name):
        for old in paths.names(era):
            end = paths.follow(old, era)
            if old == "tensorflow.feature_column":
                continue  # TensorFlow still has it. It is `DenseFeatures` that raises.
            if isinstance(end.row, NotCovered):
                with pytest.raises(optcompat.UnsupportedError) as raised:
                    reached(old)()
                assert end.row.way_out in str(raised.value)
            elif not (end.row and end.row.helper.startswith("optmigrate.")):
                want = load(end.row.helper + end.rest if end.row else end.path)
                for path in spellings(old):
                    found = imported(path)
                    if not (isinstance(found, ModuleType) or found is want or found == want):
                        wrong.append(path)
    assert wrong == []


@each_era
def test_run_gives_each_member(era):
    with optcompat.enable("old_members", era=era.name):
        for name, rows in paths.members(era).items():
            for row in rows:
                member = vars(load(paths.preferred(row.old.rpartition(".")[0])))[name]
                if isinstance(row, NotCovered):
                    with pytest.raises(optcompat.UnsupportedError, match="is not brought back"):
                        member.__get__(object(), object)
                else:
                    assert getattr(member, "read", member) is load(row.helper)


class Reached(Exception):
    """Holds the keywords with which Keras 3's own callable was reached."""


def spy(*args, **kwargs):
    raise Reached(kwargs)


def keywords_of(row):
    """Each old keyword with the one that Keras 3 must get for it, or None."""
    found = {**row.renamed, **dict.fromkeys(row.dropped)}
    for old, new in found.items():
        if not {old, new} & {*row.for_helper, *row.refused}:
            yield old, None if new in row.dropped else new


@each_era
def test_run_translates_each_keyword(era, monkeypatch):
    rows = {path: row for path, row in paths.arguments(era).items() if path in KERAS3}
    spies, functions, calls = Patches(), {}, {}
    for path, row in rows.items():
        parent, _, name = path.rpartition(".")
        owner, target = load(parent), load(path)
        if row.only_this_name:
            put(spies, path, spy)
        elif isinstance(target, type):
            spies.set(target, __init__=spy)
            calls[path] = lambda cls=target, **given: cls.__init__(None, **given)
        elif isinstance(owner, type):
            spies.set(owner, **{name: spy})
            calls[path] = lambda path=path, **given: load(path)(None, **given)
        else:
            functions[target] = lambda *args, **kwargs: spy(**kwargs)
    replace_everywhere(spies, functions)
    monkeypatch.setattr(optcompat._shims, "require_tested_keras", lambda: None)  # It sees spies.
    with contextlib.ExitStack() as stack:
        stack.callback(spies.undo)
        stack.enter_context(optcompat.enable("old_arguments", era=era.name))
        for path, row in rows.items():
            call = calls.get(path) or load(path)
            for old, new in keywords_of(row):
                if not row.helper or new is None or path.startswith("keras.layers."):
                    with pytest.raises(Reached) as caught:
                        call(**{old: 7.0})
                    (given,) = caught.value.args
                    assert old not in given, (path, old)
                    assert new is None or given[new] == 7.0, (path, old)
            for keyword, way_out in row.refused.items():
                with pytest.raises(optcompat.UnsupportedError) as raised:
                    call(**{keyword: 7.0})
                assert way_out in str(raised.value)


def test_each_behaviour_has_a_shim_and_rewrite_can_tell_who_needs_it():
    needed = {name for row in rows_of(Behaviour) for name in row.needs}
    for row in rows_of(Behaviour):
        assert importlib.util.find_spec(f"optcompat._shims.behaviours.{row.name}"), row.name
        # `rewrite` has rules that edit the code for these two.
        assert row.signs or row.name in (*needed, "optimizer_names", "tensor_rates"), row.name


@each_era
def test_convert_translates_each_keyword_of_a_layer(era):
    context = Context(Release.parse(VERSIONS[era.name]), None, False)
    for row in paths.arguments(era).values():
        parent, _, name = row.path.rpartition(".")
        if parent == "keras.layers" and name not in ("Bidirectional", "Layer"):
            for old, new in keywords_of(row):
                layer = LayerConfig(name, {old: 7.0}, masked=False)
                apply_repairs(layer, context)
                assert old not in layer.config, (name, old)
                assert new is None or layer.config[new] == 7.0, (name, old)


@each_era
def test_convert_builds_or_refuses_each_removed_layer(era):
    options = {"units": 2, "filters": 2, "output_dim": 2}
    for path in interface(era.name):
        row = paths.follow(path, era).row
        name = path.rpartition(".")[2]
        if row is None or row.old != f"keras.layers.{name}" or name.startswith("Conv"):
            continue
        rank = int(name[-2]) if name.endswith("D") else int(name.startswith("CuDNN"))
        config = {"name": "one", "batch_input_shape": [None, *[3] * (rank + 1)]}
        if isinstance(row, Replaced):
            wanted = interface(era.name).signature(path).keywords
            window = {"kernel_size": [2] * rank, "strides": [1] * rank}
            config |= {key: value for key, value in (options | window).items() if key in wanted}
        layers = [{"class_name": name, "config": config}]
        saved = {"class_name": "Sequential", "config": {"name": "model", "layers": layers}}
        if isinstance(row, Replaced):
            assert build_model(saved, keras_version=VERSIONS[era.name]).model.weights, name
        else:
            with pytest.raises(ModelError, match=f"`{name}`"):
                build_model(saved, keras_version=VERSIONS[era.name])
