"""Which class `--target auto` takes, and what it reads the era from."""

import pytest

from tests.migrate.codemod.rewriting import TF, code

MAKE = "opt = tf.keras.optimizers.Adam(0.1)\n"
DECAYED = "opt = tf.keras.optimizers.Adam(0.1, decay=0.1)\n"
STEP = "opt.apply_gradients(zip(grads, model.trainable_variables))"

REASONS = {
    "embedding": (MAKE + "tf.keras.layers.Embedding(9, 2)", "sparse"),
    "embedding by name": (MAKE + 'getattr(tf.keras.layers, "Embedding")', "sparse"),
    "lookup": (MAKE + "tf.nn.embedding_lookup(table, ids)", "sparse"),
    "gather": (MAKE + "tf.gather(table, ids)", "sparse"),
    "gather of a sum": (MAKE + "tf.gather(table + shift, ids)", "sparse"),
    "callback of a package": (
        MAKE + "from clr import CyclicLR\nmodel.fit(x, callbacks=[CyclicLR()])",
        "callback of clr",
    ),
    "rate as a tf.Variable": (MAKE + "tf.keras.backend.batch_set_value([(opt.lr, 1)])", "handed"),
    "class of an instance": (MAKE + "type(opt)(lr=0.1)", "called again"),
    "serialized": (MAKE + "tf.keras.optimizers.serialize(opt)", "config"),
    "mask": (MAKE + "tf.boolean_mask(table, keep)", "sparse"),
    "unseen model": (MAKE + 'import zoo\nm = zoo.build()\nm.compile(opt, "mse")', "from zoo"),
    "scheduler": (DECAYED + "tf.keras.callbacks.LearningRateScheduler(f)", "sets the rate"),
    "plateau": (DECAYED + "tf.keras.callbacks.ReduceLROnPlateau()", "sets the rate"),
    "decayed rate is read": (DECAYED + "print(model.optimizer.lr)", "cannot stand in"),
    "minimize": (MAKE + "opt.minimize(loss, [w])", "minimize"),
    "state as a list": (MAKE + "state = model.optimizer.get_weights()", "get_weights"),
    "variables()": (MAKE + "opt.variables()", "variables"),
    "slot": (MAKE + 'opt.get_slot(w, "m")', "get_slot"),
    "beta set later": (MAKE + "opt.beta_1 = 0.5", "beta_1"),
    "beta assigned": (MAKE + "opt.beta_1.assign(0.5)", "beta_1"),
    "set by name": (MAKE + "setattr(opt, key, value)", "setattr"),
    "step count replaced": (MAKE + "opt.iterations = step", "iterations"),
    "unlisted member": (MAKE + "opt.gradient_transformers.append(f)", "gradient_transformers"),
    "no aggregation": (
        MAKE + "opt.apply_gradients(pairs, experimental_aggregate_gradients=False)",
        "arguments",
    ),
    "two models": (MAKE + 'a.compile(opt, "mse")\nb.compile(opt, "mse")', "several"),
    "a model for each fold": (MAKE + 'for model in folds:\n    model.compile(opt, "mse")', "new"),
    "variables by argument": (MAKE + f"def step(model):\n    {STEP}", "new variables"),
    "unfreezing": (MAKE + f"{STEP}\nlayer.trainable = True", "trainable"),
    "default value": ("def f(opt=tf.keras.optimizers.Adam()): ...", "shared"),
    "wrapped by a subclass": (
        MAKE + "class Ahead(tf.keras.optimizers.Optimizer): ...\nAhead(opt)",
        "wraps",
    ),
    "clipping under a strategy": (
        "tf.distribute.MirroredStrategy()\ntf.keras.optimizers.Adam(clipnorm=1.0)",
        "each replica",
    ),
    "rate in a variable": ("tf.keras.optimizers.Adam(tf.Variable(0.1))", "variable"),
}


@pytest.mark.parametrize(("text", "reason"), REASONS.values(), ids=REASONS)
def test_a_reason_in_the_project_keeps_the_legacy_class(rewrite, text, reason):
    result = rewrite(f"{TF}{text}\n")
    assert "optcompat.Adam(" in result.text and reason in result.said


NO_REASON = {
    "dense model": MAKE + 'model = tf.keras.Sequential()\nmodel.compile(opt, "mse")',
    "own loop": MAKE + f"model = build()\nfor _ in data:\n    {STEP}",
    "own step": MAKE + f"model = build()\n@tf.function\ndef step():\n    {STEP}",
    "either model": MAKE + 'if x:\n    a.compile(opt, "mse")\nelse:\n    b.compile(opt, "mse")',
    "new for each fold": f'for model in folds:\n    {MAKE}    model.compile(opt, "mse")',
    "callback without decay": MAKE + "tf.keras.callbacks.ReduceLROnPlateau()",
    "decay alone": DECAYED,
    "reads": MAKE + "print(opt.iterations.numpy(), opt.learning_rate.numpy(), opt.beta_1)",
    "strategy without clipping": MAKE + "tf.distribute.MirroredStrategy()",
    "gather of a computed value": MAKE + "tf.gather(model(x), ids)",
    "plain SGD on an embedding": "tf.keras.layers.Embedding(9, 2)\ntf.keras.optimizers.SGD(0.1)",
    "the model's weights": MAKE + "model.get_weights()",
    "scipy's minimize": MAKE + "from scipy import optimize\noptimize.minimize(f, x)",
    "torch's embedding": MAKE + "import torch\ntorch.nn.Embedding(9, 2)",
}


@pytest.mark.parametrize("text", NO_REASON.values(), ids=NO_REASON)
def test_without_a_reason_the_result_needs_nothing_of_ours(rewrite, text):
    result = rewrite(f"{TF}{text}\n")
    assert "optcompat" not in result.text and "makes the same updates" in result.said


def test_a_legacy_method_concerns_only_its_own_optimizer(rewrite):
    text = "a = tf.optimizers.SGD()\nb = tf.optimizers.SGD()\nb.minimize(loss, [w])\n"
    assert "a = tf.optimizers.SGD()\nb = optcompat.SGD()\n" in rewrite(TF + text).text


def test_an_embedding_in_another_file_counts_for_the_scripts_that_reach_it(rewrite):
    models = code("""
        from tensorflow.keras import layers
        def words(): return layers.Embedding(9, 2)
        def text_model(): return words()
        def table_model(): return layers.Dense(1)
    """)
    script = TF + 'import models\nmodels.{}().compile("adam", "mse")\n'
    files = {f"{name}.py": script.format(f"{name}_model") for name in ("text", "table")}
    result = rewrite({"models.py": models, **files})
    assert result.changed == ["text.py"] and "models.py:2" in result.said


def test_rows_gathered_from_what_another_file_returns_may_be_a_variables(rewrite):
    script = f"{TF}import tables\n{MAKE}tf.gather(tables.make(), ids)\n"
    assert rewrite({"tables.py": "def make(): ...\n", "train.py": script}).changed == ["train.py"]


def test_a_factory_learns_what_its_callers_do(rewrite):
    result = rewrite(
        {
            "factory.py": TF + "def make():\n    return tf.keras.optimizers.Adam()\n",
            "train.py": "from factory import make\nopt = make()\n"
            'a.compile(opt, "mse")\nb.compile(opt, "mse")\n',
        }
    )
    assert "optcompat.Adam()" in result["factory.py"]


PLAIN = "import keras\nkeras.optimizers.Adadelta()\n"


@pytest.mark.parametrize(
    ("name", "content", "era"),
    [
        ("requirements.txt", "Keras==2.2.4\ntensorflow-gpu==1.15\n", "keras2.2"),
        ("requirements.txt", "keras==2.3.1  # keras==2.2.4\n", "keras2.3"),
        ("requirements.txt", "tensorflow>=2.4,<2.11\n", "tf2.10"),
        ("requirements.txt", "tensorflow~=2.13.0\n".encode("utf-16"), "tf2.13"),
        ("requirements.txt", "tensorflow-addons==0.9\nkeras-tuner==1.0\n", "tf2.10"),
        ("requirements/base.txt", "keras==2.2.*\r\n", "keras2.2.5"),
        ("setup.py", 'setup(install_requires=["keras<=2.2.5"])', "keras2.2.5"),
        ("environment.yml", "dependencies:\n  - tensorflow=2.14\n", "tf2.15"),
        ("Pipfile", '[packages]\nkeras = "==2.2.4"\n', "keras2.2"),
        ("poetry.lock", '[[package]]\nname = "keras"\nversion = "2.14.0"\n', "tf2.15"),
        ("Dockerfile", "FROM tensorflow/tensorflow:2.14.0-gpu\n", "tf2.15"),
        ("pyproject.toml", '[project]\ndependencies = ["keras>=3.2"]\n', "keras3"),
    ],
)
def test_the_era_is_read_from_requirements(rewrite, name, content, era):
    outcomes = rewrite({name: content, "train.py": PLAIN}).outcomes
    assert outcomes[-1].era == era


@pytest.mark.parametrize(
    ("line", "era"),
    [
        ("keras.optimizers.rmsprop()", "keras2.2"),
        ("from keras.engine.topology import Layer", "keras2.2"),
        ("model.fit(x, y, nb_epoch=2)", "keras2.2"),
        ("keras.optimizers.AdamW()", "tf2.15"),
        ("from keras import ops", "keras3"),
        ("try:\n    from keras import ops\nexcept ImportError:\n    ops = None\nops.sum", "tf2.10"),
        ("if keras.__version__ >= '3':\n    keras.ops.sum(x)", "tf2.10"),
    ],
)
def test_the_era_is_read_from_the_code(rewrite, line, era):
    assert rewrite(f"{PLAIN}{line}\n").outcomes[0].era == era


def test_where_nothing_tells_the_era_is_assumed_and_that_is_said(rewrite):
    [outcome] = rewrite(PLAIN).outcomes
    assert outcome.era == "tf2.10" and "assumed" in outcome.chosen_era.why


def test_a_pin_of_standalone_keras_does_not_date_tf_keras(rewrite):
    script = TF + "from keras.utils import to_categorical\ntf.optimizers.Adadelta()\n"
    files = {"requirements.txt": "keras==2.2.4\n", "train.py": script}
    assert not rewrite(files).changed


ON_KERAS3 = code("""
    import keras
    model = keras.models.load_model("model.keras")
    model.compile(keras.optimizers.RMSprop(0.1), "mse")
    model.compile("nadam", "mse")
    model.load_weights("model.weights.h5")
""")


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "keras>=3\n"},
        {"requirements.txt": "tensorflow==2.18.0\n"},
        {"layers.py": "from keras import tree\n"},
        {
            "mine.py": "from keras.src.optimizers import adam\nclass Mine(adam.Adam):\n"
            "    def update_step(self, gradient, variable, learning_rate): ...\n"
        },
    ],
)
def test_a_project_on_keras_3_is_left_alone(rewrite, files):
    assert not rewrite({**files, "train.py": ON_KERAS3}).findings


def test_one_old_script_does_not_date_the_keras_3_code_beside_it(rewrite):
    files = {
        "old.py": TF + "tf.optimizers.Adam(lr=0.1)\n",
        "layers.py": "from keras import tree\n",
        "train.py": "import layers\n" + ON_KERAS3,
    }
    assert rewrite(files).changed == ["old.py"]


def test_code_that_keras_3_refuses_is_rewritten_whatever_the_requirements_say(rewrite):
    files = {"requirements.txt": "keras>=3\n", "train.py": TF + "tf.optimizers.Adam(lr=0.1)\n"}
    assert rewrite(files).text.endswith("Adam(learning_rate=0.1)\n")


def test_the_nadam_of_2_15_keeps_its_own_first_steps(rewrite):
    result = rewrite(TF + "optimizer = tf.keras.optimizers.Nadam(0.01)\n", era="tf2.15")
    assert "optcompat.experimental" in result.text
