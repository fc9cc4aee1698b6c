"""What users stored with any release opens whole, and resumes."""

import pickle

import keras
import pytest
import tensorflow as tf
import tf_keras

import optcompat
import optmigrate
from fixtures.scripts import zoo
from fixtures.stored import write_pickles
from optcatalog import stored_format
from tests.compat.old_runs import FIXTURES, assert_resumes
from tests.compat.toy import assert_same

RUNS = sorted(FIXTURES.glob("stored/format*/*"))
MODELS = {
    "nadam_words": (zoo.words, lambda: optcompat.Nadam(schedule_decay=0.01)),
    "loss_scale": (zoo.mlp, lambda: optcompat.LossScaleOptimizer(optcompat.Adam(), True, 2.0, 4)),
}


def test_the_current_formats_have_their_fixtures():
    assert f"format{stored_format.VERSION}" in {run.parent.name for run in RUNS}


@pytest.mark.parametrize("file", ["model.keras", "model.weights.h5", "tensorflow", "optmigrate"])
@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_stored_state_resumes(run, file):
    build, optimizer = MODELS[run.name]
    model = zoo.seeded(build(keras), 7)
    model.compile(optimizer(), "mse")
    if file == "model.keras":
        model = keras.saving.load_model(run / file)
    elif file == "model.weights.h5":
        model.load_weights(run / file)
    else:
        home = tf.train if file == "tensorflow" else optmigrate
        home.Checkpoint(model=model).read(str(run / file)).assert_consumed()
    assert_resumes(model, run.name)
    if run.name == "loss_scale":
        assert (float(model.optimizer.loss_scale), int(model.optimizer.dynamic_counter)) == (256, 3)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("stored/pickles*/*")), ids=lambda f: f.stem)
@pytest.mark.filterwarnings("ignore:LossScaleOptimizer is given gradients")
def test_a_stored_pickle_resumes(file):
    optimizer, variables = pickle.loads(file.read_bytes())
    write_pickles.train(optimizer, variables, 4)

    make = write_pickles.OPTIMIZERS[file.name.partition(".")[0]]
    expected = write_pickles.start(tf.Variable)
    reference = make(tf_keras.optimizers.legacy, tf_keras.optimizers)
    write_pickles.train(reference, expected, write_pickles.STEPS + 4)
    assert_same([v.numpy() for v in variables], [v.numpy() for v in expected])
    assert int(optimizer.iterations) == write_pickles.STEPS + 4
    if file.stem.endswith("scaled"):
        assert float(optimizer.loss_scale) == 64 * 2 ** (8 // 3)
