"""OM501 to OM504: loading and saving."""

import pytest

from tests.migrate.codemod.rewriting import TF, WITH_TOOLS

MODEL = "m = tf.keras.Sequential()\n"
CALLBACK = "tf.keras.callbacks.ModelCheckpoint"

NEEDS_TOOLS = [
    ("tf.keras.models.load_model(p, objects)", "optmigrate.load_model(p, objects)"),
    ("load = tf.keras.models.load_model", "load = optmigrate.load_model"),
    (
        "tf.keras.models.load_model(p).optimizer.get_weights()",
        'optmigrate.load_model(p, target="compat").optimizer.get_weights()',
    ),
    (
        "m.load_weights(p).expect_partial()",
        "optmigrate.restore(p, model=m, allow_missing=True).expect_partial()",
    ),
    ("m.load_weights(p, True)", "optmigrate.restore(p, by_name=True, model=m)"),
    ("m.load_weights(filepath=p)", "optmigrate.restore(path=p, model=m)"),
    (
        'm.load_weights(d + "w.h5", by_name=True)',
        'optmigrate.restore(d + "w.h5", by_name=True, model=m, weights_only=True)',
    ),
    ("tf.train.Checkpoint(model=m)", "optmigrate.Checkpoint(model=m)"),
    ('m.save_weights("ckpt", False)', 'optmigrate.save_weights(m, "ckpt", False)'),
    ('m.save_weights("w.hdf5")', 'optmigrate.save_weights(m, "w.hdf5")'),
    ('m.save_weights(f"{folder}/{name}")', 'optmigrate.save_weights(m, f"{folder}/{name}")'),
    ("m.save_weights(*paths)", "optmigrate.save_weights(m, *paths)"),
    ('m.save("a.h5", save_format="tf")', 'optmigrate.save_model(m, "a.h5", save_format="tf")'),
    ("m.save(flags.path)", "optmigrate.save_model(m, flags.path)"),
    ("best_model.save(\n    path,\n)", "optmigrate.save_model(\n    best_model,\n    path,\n)"),
    ('tf.keras.models.save_model(m, "out")', 'optmigrate.save_model(m, "out")'),
    (f'{CALLBACK}("b")', 'optmigrate.ModelCheckpoint("b")'),
    (
        f'{CALLBACK}("{{epoch}}.h5", save_weights_only=True)',
        'optmigrate.ModelCheckpoint("{epoch}.h5", save_weights_only=True)',
    ),
    (
        "class M(tf.keras.Model):\n    def save_weights(self, p): super().save_weights(p)",
        "class M(tf.keras.Model):\n    def save_weights(self, p): optmigrate.save_weights(self, p)",
    ),
]


@pytest.mark.parametrize(("before", "after"), NEEDS_TOOLS)
def test_old_files_are_read_and_written_with_their_state(rewrite, before, after):
    assert rewrite(f"{TF}{MODEL}{before}\n").text == f"{WITH_TOOLS}{MODEL}{after}\n"


def test_standalone_keras_never_took_the_optimizer_from_weights(rewrite):
    text = rewrite("import keras\nm.load_weights(p)\n", era="keras2.2").text
    assert text.endswith("optmigrate.restore(p, model=m, weights_only=True)\n")


@pytest.mark.parametrize(
    "text",
    [
        'm.save("model.h5")',
        'm.save_weights("w.weights.h5")',
        'm.load_weights("w.h5")',
        'image.save("plot.png")',
        f'{CALLBACK}("best.keras")',
        "import joblib\njoblib.load_model(p)",
        "def load_model(p): ...\nload_model(p)",
        "class Agent:\n    def load_weights(self, p): ...\nagent.load_weights(p)",
        "isinstance(x, tf.train.Checkpoint)",
    ],
)
def test_other_loads_and_saves_are_left_alone(rewrite, text):
    result = rewrite(f"{TF}{MODEL}{text}\n")
    assert not result.changed and not result.manual


def test_a_checkpoint_in_a_project_without_keras_is_left_alone(rewrite):
    assert not rewrite(TF + "tf.train.Checkpoint(step=tf.Variable(0))\n").changed


def test_a_model_inside_a_wrapper_with_its_own_load_weights_is_still_seen(rewrite):
    text = "class A:\n    def load_weights(self, p):\n        self.actor.load_weights(p)\n"
    result = rewrite(f"{TF}{MODEL}{text}        self.actor.summary()\n")
    assert "optmigrate.restore(p, model=self.actor)" in result.text


@pytest.mark.parametrize(("era", "meant"), [("tf2.10", "by_name"), ("tf2.15", "skip_mismatch")])
def test_the_second_argument_of_load_weights_keeps_its_meaning(rewrite, era, meant):
    result = rewrite(
        TF + 'model = tf.keras.Sequential()\nmodel.load_weights("w.h5", True)\n', era=era
    )
    assert f'"w.h5", {meant}=True' in result.text


def test_standalone_keras_wrote_hdf5_under_any_name(rewrite):
    text = "import keras\nmodel.save_weights('a.dat')\nkeras.callbacks.ModelCheckpoint(path)\n"
    assert rewrite(text, era="keras2.2").text.count("save_format='h5'") == 2
