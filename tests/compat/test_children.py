"""A Python process that the program starts trains as the program does."""

import os
import subprocess
import sys

import pytest

import optcompat

# Keras 2's hard sigmoid is 0.7 at 1, and Keras 3's is 2/3.
SIGMOID = "print(round(float(keras.activations.hard_sigmoid(keras.ops.ones(()))), 2))"


def child(program, **options):
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_child_without_keras_imports_nothing_more():
    modules = "import sys; print(*sys.modules)"
    plain = set(child(modules).split())
    with optcompat.install():
        assert set(child(modules).split()) - plain == {"optcompat_startup"}


def test_the_environment_is_as_before_once_the_shims_are_off():
    before = dict(os.environ)
    with optcompat.enable("hard_sigmoid"):
        assert dict(os.environ) != before
    assert dict(os.environ) == before


@pytest.mark.slow
@pytest.mark.parametrize("first", ["from tensorflow import keras", "import optcompat, keras"])
def test_a_child_has_the_behaviours_whatever_it_imports_first(first):
    with optcompat.enable("hard_sigmoid"):
        assert child(f"{first}; {SIGMOID}", env={"PYTHONPATH": os.pathsep.join(sys.path)}) == "0.7"


@pytest.mark.slow
def test_a_child_may_name_an_era_of_its_own():
    program = "import keras, optcompat; print(optcompat.install('keras2.3').era.name)"
    with optcompat.install("tf2.10"):
        assert child(program) == "keras2.3"


@pytest.mark.slow
def test_a_child_of_run_has_the_release_and_reads_old_files(tmp_path):
    (tmp_path / "main.py").write_text(
        "import os, sys\nos.environ['TF_USE_LEGACY_KERAS'] = '1'\n"
        "sys.exit(os.system(f'{sys.executable} child.py') > 0)"
    )
    old = os.path.abspath("fixtures/tf210/adam.h5")
    (tmp_path / "child.py").write_text(
        "from keras.engine.topology import Layer\nimport keras\n"
        f"print(keras.optimizers.Adam().epsilon, keras.models.load_model({old!r}).optimizer.built)"
    )
    command = [sys.executable, "-m", "optmigrate", "run", "--from", "keras2.1.2", "main.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["1e-08", "True"], done.stderr
