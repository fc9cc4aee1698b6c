"""Every public name and keyword of the old releases is unchanged in Keras 3, or has a row.

The lists are those that `fixtures/api/write.py` drew from the real releases.
"""

import inspect

import pytest

import optcompat
from optcatalog.api import paths, rows_of
from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments, Behaviour, Replaced
from optcatalog.eras import EVERY_ERA, TF210
from optcompat._shims.modules import find, load
from optcompat._shims.old_modules import Private, StandIn
from tests.catalog_pages import counts

KERAS3 = interface("keras3")
each_era = pytest.mark.parametrize("era", EVERY_ERA, ids=lambda era: era.name)


def signs(kind):
    def within(found):
        yield from getattr(found, kind)
        for other in found.together_with:
            yield from within(other)

    return {name for row in rows_of(Behaviour) for found in row.signs for name in within(found)}


def is_optimizer(path):
    """Their names and arguments are in `optcatalog.optimizers`, and have tests of their own."""
    return ("ptimizer" in path and "schedules" not in path) or "LossScale" in path


def in_keras3(path, era):
    """The path that the name leads to in Keras 3 itself; None if a helper or an error stands in."""
    end = paths.follow(path, era)
    target = end.row.helper if isinstance(end.row, Replaced) else end.path
    return paths.preferred(target) if paths.preferred(target) in KERAS3 else None


def usable(path):
    """None for a name that is missing, and False for one that only raises an error."""
    found = find(path)
    return None if found is None or isinstance(found, Private) else not isinstance(found, StandIn)


@each_era
def test_every_name_resolves_or_is_marked_as_not_covered(era):
    with optcompat.install(era.name):
        roots = ("keras",) if era.standalone else ("keras", "tensorflow.keras")
        names = [root + path[5:] for path in interface(era.name) for root in roots]
        missing = [path for path in names if usable(path) is None]
    assert not missing, " ".join(missing)


def test_97_percent_of_the_names_of_tf_keras_2_10_work():
    with optcompat.install(TF210.name):
        working = [bool(usable(f"tensorflow.{path}")) for path in interface(TF210.name)]
    assert len(working) == 678
    assert sum(working) / len(working) >= 0.97
    assert f"| {len(working) - sum(working)} | {sum(working) / len(working):.1%} |" in counts()


# Programs use these names for their own things too, so a row would make `rewrite` report what is
# none of Keras's. Most are values that `__init__`, `compile` or `fit` put on an instance.
EVERYDAY = """append constraints dynamic history implementation loss_functions loss_weights
    loss_weights_list make_logs model sample_weight_mode sample_weight_modes sample_weights
    skip_target_indices stateful stateful_metric_functions stateful_metric_names states targets
    train_tf_function updates use_sequence_api weighted_metrics"""
# Keras calls these by position, and programs override them. Their parameters' names do not matter.
HOOKS = ("build", "call", "compute_mask", "compute_output_shape", "from_config")
HOOKS += ("finalize_state", "get_random_transformation")
# `Layer` stands for these bases, whose members are for a subclass to write.
BASES = ("AbstractRNNCell", "PreprocessingLayer")


@each_era
def test_every_member_of_a_class_is_there_or_has_a_row(era):
    old, missing = interface(era.name), []
    with optcompat.install(era.name):
        for path in old:
            new = in_keras3(path, era)
            if not new or old.preferred(path) != path or is_optimizer(path) or path.endswith(BASES):
                continue
            for name in old.members(path, inherited=False) - {*EVERYDAY.split(), *HOOKS}:
                if name not in KERAS3.members(new) and not hasattr(load(new), name):
                    missing.append(f"{path}.{name}")
    assert not missing, " ".join(missing)


def callables(era):
    """Each old function, class and method, with its counterpart in Keras 3."""
    old = interface(era.name)
    for path in old:
        new = in_keras3(path, era)
        if new and old.preferred(path) == path and not is_optimizer(path):
            for member in (
                "",
                *(f".{name}" for name in sorted(old.members(path, inherited=False))),
            ):
                pair = old.signature(path + member), KERAS3.signature(new + member)
                if all(pair):
                    yield path + member, new + member, *pair


def with_bases(path):
    """A class passes `**kwargs` on to its bases."""
    lineage = [path]
    for base in KERAS3.bases(path):
        if KERAS3.signature(lineage[-1]).takes_more:
            lineage.append(base)
    return lineage


def rows_for(old_path, path, era):
    found = [paths.arguments_of(p, era) for p in (old_path, *with_bases(path))]
    return [row for row in found if row] or [Arguments(path)]


# `run` and `rewrite` put optmigrate's own functions in place of these.
FILE_CALLS = ("load_model", "load_weights", "save", "save_model", "save_weights")


def takes(path, keyword):
    """Keras 3 looks for some keywords in `**kwargs`, and a behaviour may put its own method in."""
    found = load(path)
    return keyword in inspect.signature(found).parameters or f'"{keyword}"' in inspect.getsource(
        found
    )


@pytest.fixture
def installed(era):
    with optcompat.install(era.name):
        yield


@each_era
def test_every_keyword_is_taken_or_has_a_row(era, installed):
    missing, by_behaviours = [], signs("keywords")
    for old_path, path, old, _ in callables(era):
        rows = rows_for(old_path, path, era)
        known = {name for p in with_bases(path) for name in KERAS3.signature(p).keywords}
        for row in rows:
            known |= {*row.renamed, *row.dropped, *row.refused, *row.for_helper}
        if path == "keras.layers.dot":  # It passes its keywords on to the layer.
            known |= set(KERAS3.signature("keras.layers.Dot").keywords)
        for name in set(old.keywords) - known - by_behaviours:
            if not path.endswith(HOOKS + FILE_CALLS) and not takes(path, name):
                missing.append(f"{old_path}({name})")
    assert not missing, " ".join(missing)


@each_era
def test_every_changed_order_of_parameters_has_a_row(era):
    missing = []
    for old_path, path, old, new in callables(era):
        row = rows_for(old_path, path, era)[0]
        order = [row.renamed.get(name, name) for name in old.positional]
        # A parameter that only has another name keeps its place.
        moved = [
            name
            for name, now in zip(order, (*new.positional, *[None] * len(order)), strict=False)
            if name != now and (name in new.keywords or now in order)
        ]
        if moved and not row.positional and not path.endswith(HOOKS):
            missing.append(f"{old_path}({moved[0]})")
    assert not missing, " ".join(missing)


# Changed defaults that no result depends on.
SAME_RESULTS = {"name", "verbose", "dpi", "show_layer_names", "width", "log_dir"}
# Two spellings of one default.
SAME_DEFAULTS = {
    "alpha_initializer": ("zeros", "Zeros"),
    "data_format": ("channels_last", None),  # For images. A behaviour sees to sequences.
    "distribution": ("normal", "truncated_normal"),
    "dtype": ("float32", None),
    "encoding": (None, "utf-8"),
    "padding": ((1, 1, 1), ((1, 1), (1, 1), (1, 1))),
    "reduction": ("auto", "sum_over_batch_size"),
    "run_eagerly": (None, False),
    "sparse": (False, None),
    "steps_per_execution": (None, 1),
    "trainable": (None, True),
}
SAME_DEFAULTS |= dict.fromkeys(("dilation_rate", "strides"), ((1, 1), (1, 1, 1), 1))
# Defaults that these behaviours bring back.
BY_BEHAVIOURS = {
    "jit_compile": "no_xla",
    "recurrent_activation": "recurrent_defaults",
    "reset_after": "recurrent_defaults",
}


@each_era
def test_every_changed_default_has_a_row(era):
    missing = []
    assert set(BY_BEHAVIOURS.values()) <= {row.name for row in rows_of(Behaviour)}
    for old_path, path, old, new in callables(era):
        known = {*rows_for(old_path, path, era)[0].defaults, *SAME_RESULTS, *BY_BEHAVIOURS}
        for name in (old.defaults.keys() & new.keywords) - known:
            was, now = old.defaults[name], new.defaults.get(name, "required")
            spellings = SAME_DEFAULTS.get(name, ())
            if not (was is ... or was == now or (was in spellings and now in spellings)):
                missing.append(f"{old_path}({name}: {was!r} -> {now!r})")
    assert not missing, " ".join(missing)
