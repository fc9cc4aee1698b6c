"""OM501 to OM504: loading and saving."""

import pytest

from tests.migrate.codemod.rewriting import TF, WITH_TOOLS

MODEL = "m = tf.keras.Sequential()\n"
WRITE = "optmigrate.Checkpoint(root=m).write"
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
    ('m.load_weights(d + "w.h5")', 'optmigrate.restore(d + "w.h5", model=m, weights_only=True)'),
    ("tf.train.Checkpoint(model=m)", "optmigrate.Checkpoint(model=m)"),
    ('m.save_weights("ckpt", overwrite=True)', f'{WRITE}("ckpt")'),
    ('m.save_weights(f"ckpt-{epoch}")', f'{WRITE}(f"ckpt-{{epoch}}")'),
    ('m.save_weights("ckpt-%04d" % x)', f'{WRITE}("ckpt-%04d" % x)'),
    ('m.save_weights(p, save_format="tf")', f"{WRITE}(p)"),
    (
        'm.save("out", save_format="tf"); tf.keras.models.load_model("out")',
        'm.save("out", zipped=False); optmigrate.load_model("out")',
    ),
]


@pytest.mark.parametrize(("before", "after"), NEEDS_TOOLS)
def test_old_files_are_read_and_written_with_their_state(rewrite, before, after):
    assert rewrite(f"{TF}{MODEL}{before}\n").text == f"{WITH_TOOLS}{MODEL}{after}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('m.save_weights("w.hdf5")', 'm.save("w.hdf5", include_optimizer=False)'),
        ('m.save_weights("w.weights.h5", save_format="h5")', 'm.save_weights("w.weights.h5")'),
        (
            f'{CALLBACK}("{{epoch}}.h5", save_weights_only=True)',
            f'{CALLBACK}("{{epoch}}.h5", save_weights_only=False)',
        ),
    ],
)
def test_hdf5_weights_keep_their_names(rewrite, before, after):
    assert rewrite(f"{TF}{MODEL}{before}\n").text == f"{TF}{MODEL}{after}\n"


def test_standalone_keras_never_took_the_optimizer_from_weights(rewrite):
    text = rewrite("import keras\nm.load_weights(p)\n", era="keras2.2").text
    assert text.endswith("optmigrate.restore(p, model=m, weights_only=True)\n")


@pytest.mark.parametrize(
    "text",
    [
        'm.save("model.h5")',
        'm.save_weights("w.weights.h5")',
        'm.save_weights("{}".format(path))',
        'm.save_weights(f"{folder}/{name}")',
        'image.save("plot.png")',
        f'{CALLBACK}("best.keras")',
        "import joblib\njoblib.load_model(p)",
        "def load_model(p): ...\nload_model(p)",
        "class Agent:\n    def load_weights(self, p): ...\nagent.load_weights(p)",
        "class M(tf.keras.Model):\n    def load_weights(self, p): super().load_weights(p)",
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


@pytest.mark.parametrize(
    "text",
    [
        'm.save("served"); load_model("other")',
        f'{CALLBACK}("cp.ckpt", save_weights_only=True)',
        f'{CALLBACK}("b")',
    ],
)
def test_a_name_that_cannot_be_kept_needs_a_person(rewrite, text):
    assert rewrite(f"{TF}{MODEL}{text}\n").manual == [("OM504", 3)]


def test_weights_are_not_saved_with_a_model_that_has_no_config(rewrite):
    own = "class Net(tf.keras.Model):\n    def __init__(self, units): ...\n"
    result = rewrite(f'{TF}{MODEL}{own}Net(2).save_weights("a.h5")\nm.save_weights("b.h5")\n')
    assert result.manual == [("OM504", 5)] and 'm.save("b.h5"' in result.text


@pytest.mark.parametrize(("era", "meant"), [("tf2.10", "by_name"), ("tf2.15", "skip_mismatch")])
def test_the_second_argument_of_load_weights_keeps_its_meaning(rewrite, era, meant):
    result = rewrite(
        TF + 'model = tf.keras.Sequential()\nmodel.load_weights("w.h5", True)\n', era=era
    )
    assert f'"w.h5", {meant}=True' in result.text
