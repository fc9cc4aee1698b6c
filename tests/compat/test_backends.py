"""Runs `every_backend/` on JAX and on torch, against answers that tf-keras gives here."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tf_keras
from tf_keras.optimizers import legacy

import optmigrate
from optcompat._algorithms import CLASSES
from tests.compat.old_runs import CONVERTED, FIXTURES
from tests.compat.running import run
from tests.compat.toy import FIT, data, fitted, flat, model
from tests.compat.trajectories import CONFIGURATIONS, KINDS, PORTABLE_STEPS, configured


def unfrozen():
    built, optimizer = model(tf_keras), legacy.Adam(0.05, decay=0.1)
    halving = tf_keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    for frozen in ("words", "second"):
        for layer in built.layers:
            layer.trainable = layer.name != frozen
        built.compile(optimizer, "mse")
        built.fit(*data(), epochs=2, callbacks=[halving], **FIT)
    return built


@pytest.fixture(scope="module")
def reference_file(tmp_path_factory):
    answers = {k: run(configured(legacy, k), PORTABLE_STEPS) for k in CONFIGURATIONS}
    for option in ("clipvalue", "clipnorm", "global_clipnorm"):
        clipping = configured(legacy, "SGD", **{option: 1.5})
        answers[option] = run(clipping, PORTABLE_STEPS, kinds=KINDS[:3])
    models = {f"fit {name}": fitted(tf_keras, getattr(legacy, name)(0.05)) for name in CLASSES}
    models["unfrozen"] = unfrozen()
    path = tmp_path_factory.mktemp("reference") / "legacy.npz"
    np.savez(path, **answers, **{k: flat(built.get_weights()) for k, built in models.items()})
    for name in CONVERTED:
        optmigrate.convert(FIXTURES / "tf210" / f"{name}.h5", path.with_name(f"{name}.keras"))
    return path


@pytest.mark.parametrize("backend", ["jax", "torch"])
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The file lacks the current loss scale")
def test_the_backend_keeps_the_legacy_maths_without_tensorflow(backend, request):
    if importlib.util.find_spec(backend) is None:
        pytest.skip(f"{backend} is not installed.")
    finished = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            Path(__file__).parent / "every_backend",
        ],
        env={
            **os.environ,
            "KERAS_BACKEND": backend,
            "XLA_FLAGS": "--xla_force_host_platform_device_count=4",
            "LEGACY_REFERENCE": str(request.getfixturevalue("reference_file")),
        },
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
