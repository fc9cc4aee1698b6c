"""A damaged fixture gives a readable result or a typed error, never a crash or a hang."""

import json
import os
import tempfile
from pathlib import Path

import keras
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import optmigrate
from tests.migrate.support import copied, edited, mlp

EXAMPLES = int(os.environ.get("DAMAGE_EXAMPLES", "12"))
"""Set it to a few hundred for a longer search."""
SOURCES = {
    "tf210/adam.h5": {},
    "keras224/adam.h5": {},
    "tf215/legacy.keras": {},
    "tf215/saved_model": {},
    "tf210/loss_scale": {"build": mlp},
    "tf115/train_adam": {"build": mlp},
    "tf210/list.npz": {"build": mlp, "optimizer": "Nadam"},
    "tf210/list_with_config.pkl": {"build": mlp},
}


def outcome(source, folder, **options):
    new = folder / "out" / "new.keras"
    new.parent.mkdir()
    try:
        json.dumps(optmigrate.inspect(source).as_json(), allow_nan=False)
        optmigrate.convert(source, new, **options)
    except optmigrate.OptmigrateError as error:
        assert error.cause and error.remedy
        assert not list(new.parent.iterdir())
    else:
        assert keras.models.load_model(new).weights


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=EXAMPLES)
@given(rng=st.randoms(use_true_random=True))
def test_damaged_bytes(source, rng):
    with tempfile.TemporaryDirectory() as name:
        copy = copied(source, Path(name))
        file = rng.choice(sorted(p for p in (copy, *copy.rglob("*")) if p.is_file()))
        data = bytearray(file.read_bytes())
        kind, start = rng.choice(["cut", "zero", "flip", "flip"]), rng.randrange(len(data))
        if kind == "cut":
            del data[start:]
        elif kind == "zero":
            data[start : start + 64] = bytes(len(data[start : start + 64]))
        for _ in range(rng.choice([1, 5]) if kind == "flip" else 0):
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        file.write_bytes(data)
        outcome(copy, Path(name), **SOURCES[source])


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("config", ["model_config", "training_config"])
@pytest.mark.parametrize(
    "source", ["tf210/schedule.h5", "tf215/loss_scale.h5", "keras224/nadam.h5"]
)
@settings(max_examples=EXAMPLES)
@given(rng=st.randoms(use_true_random=True))
@pytest.mark.slow
def test_damaged_configs(source, config, rng):
    def damage(parsed):
        holder, key = rng.choice(list(places(parsed)))
        holder[key] = rng.choice([None, -1, 0, 1e99, float("nan"), True, "x", [], [[1]], {}])
        if rng.random() < 0.2:
            del holder[key]

    with tempfile.TemporaryDirectory() as name:
        outcome(edited(source, Path(name), **{config: damage}), Path(name))
