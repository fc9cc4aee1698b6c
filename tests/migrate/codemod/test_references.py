"""OM101 and OM102: imports and references, in every spelling."""

import pytest

from tests.migrate.codemod.rewriting import TF, WITH_COMPAT, code

SPELLINGS = [
    ("import tensorflow as tf", "tf.keras.optimizers.Nadam"),
    ("import tensorflow as tf", "tf.optimizers.Nadam"),
    ("import tensorflow as tf", "tf.keras.optimizers.legacy.Nadam"),
    ("import tensorflow as tf", "tf.optimizers.legacy.Nadam"),
    ("import tensorflow as tf", "tf.compat.v1.keras.optimizers.Nadam"),
    ("import tensorflow.compat.v2 as tf", "tf.keras.optimizers.Nadam"),
    ("import tensorflow", "tensorflow.keras.optimizers.Nadam"),
    ("import tensorflow.keras", "tensorflow.keras.optimizers.Nadam"),
    ("import tensorflow.keras as k", "k.optimizers.Nadam"),
    ("import tensorflow.keras.optimizers.legacy", "tensorflow.keras.optimizers.legacy.Nadam"),
    ("import tensorflow.keras.optimizers.legacy as old", "old.Nadam"),
    ("import keras", "keras.optimizers.Nadam"),
    ("from tensorflow import keras", "keras.optimizers.legacy.Nadam"),
    ("from tensorflow.keras import optimizers as o", "o.Nadam"),
    ("from tensorflow.keras.optimizers import legacy", "legacy.Nadam"),
    ("from tensorflow.keras.optimizers import Nadam as N", "N"),
    ("from tensorflow.keras.optimizers import *", "Nadam"),
    ("from tensorflow.keras.optimizers.legacy import *", "Nadam"),
    ("from tensorflow.keras import *", "optimizers.Nadam"),
    ("from tensorflow.optimizers import Nadam", "Nadam"),
    ("from keras.optimizers import nadam_v2", "nadam_v2.Nadam"),
    ("from keras.optimizer_v2.nadam import Nadam", "Nadam"),
    ("from keras.optimizers.optimizer_v2 import nadam", "nadam.Nadam"),
    ("from keras.src.optimizers.legacy.nadam import Nadam", "Nadam"),
    ("from keras.api._v2.keras.optimizers import Nadam", "Nadam"),
    ("from tensorflow.python.keras.optimizer_v2.nadam import Nadam", "Nadam"),
    ("from tf_keras.optimizers.legacy import Nadam", "Nadam"),
    ("import tensorflow as tf\nkeras = tf.keras", "keras.optimizers.Nadam"),
    ("import tensorflow as tf\nold = tf.keras.optimizers.legacy", "old.Nadam"),
    (
        "try:\n    from keras.optimizers.legacy import Nadam\n"
        "except ImportError:\n    from keras.optimizers import Nadam",
        "Nadam",
    ),
]


def run(text):
    namespace = {}
    exec(text, namespace)
    return namespace["made"]


@pytest.mark.parametrize(("imports", "name"), SPELLINGS)
def test_every_spelling_runs_and_gives_the_legacy_class(rewrite, imports, name):
    import optcompat

    made = run(rewrite(f"{imports}\nmade = {name}(lr=0.25)\n").text)
    assert type(made) is optcompat.Nadam and made.learning_rate.numpy() == 0.25


@pytest.mark.parametrize("name", ["Adadelta", "Adagrad", "Adam", "AdamW", "RMSprop", "SGD"])
def test_dtensor_optimizers_keep_their_mesh_and_their_maths(rewrite, name):
    call = f"{name}(0.1, mesh=mesh)\n"
    result = rewrite(f"{TF}opt = tf.keras.dtensor.experimental.optimizers.{call}")
    assert result.text == f"{WITH_COMPAT}opt = optcompat.experimental.{call}"


CHANGED = {
    "dtensor import": (
        "from keras.dtensor import optimizers\nopt = optimizers.Adam(mesh=mesh)\n",
        "import optcompat\nopt = optcompat.experimental.Adam(mesh=mesh)\n",
    ),
    "legacy class that stock Keras equals": (
        "from tensorflow.keras.optimizers.legacy import SGD\nopt = SGD(0.1)\n",
        "from tensorflow.keras.optimizers import SGD\nopt = SGD(0.1)\n",
    ),
    "one import, two classes": (
        "from keras.optimizers import SGD, Nadam\na, b = SGD(), Nadam()\n",
        "from keras.optimizers import SGD\nfrom optcompat import Nadam\na, b = SGD(), Nadam()\n",
    ),
    "import still in use": (
        "from keras.optimizers import RMSprop\na = RMSprop()\nb = RMSprop(momentum=0.9)\n",
        "from keras.optimizers import RMSprop\nimport optcompat\n"
        "a = optcompat.RMSprop()\nb = RMSprop(momentum=0.9)\n",
    ),
    "comments in an import": (
        "from keras.optimizers import (\n    SGD,  # plain\n    Nadam,\n)\nSGD(); Nadam()\n",
        "from keras.optimizers import (\n    SGD,  # plain\n)\n"
        "from optcompat import Nadam\nSGD(); Nadam()\n",
    ),
    "unused import that would fail": (
        "import os\nfrom keras.optimizers.legacy import Adam\n",
        "import os\n",
    ),
    "only statement of a block": (
        "if old:\n    from keras.optimizers.legacy import Adam\n",
        "if old:\n    pass\n",
    ),
    "semicolons": (
        "import keras; opt = keras.optimizers.Nadam(); x = 1\n",
        "import optcompat; opt = optcompat.Nadam(); x = 1\n",
    ),
    "one-line body": (
        "def f(): import keras; return keras.optimizers.Nadam()\n",
        "def f(): import optcompat; return optcompat.Nadam()\n",
    ),
    "environment is set before Keras is imported": (
        '"""Doc."""\nimport os\nos.environ["A"] = "1"\nimport keras\nkeras.optimizers.Nadam()\n',
        '"""Doc."""\nimport os\nos.environ["A"] = "1"\nimport optcompat\noptcompat.Nadam()\n',
    ),
    "our name is taken": (
        TF + "optcompat = 1\ntf.optimizers.Nadam()\n",
        TF + "import optcompat as optcompat_\noptcompat = 1\noptcompat_.Nadam()\n",
    ),
    "moved schedule": (
        TF + "rate = tf.keras.experimental.CosineDecay(0.1, 9)\n",
        TF + "rate = tf.keras.optimizers.schedules.CosineDecay(0.1, 9)\n",
    ),
    "annotation": (
        TF + "def f(a: tf.keras.optimizers.legacy.Optimizer, b: tf.optimizers.Optimizer): ...\n",
        WITH_COMPAT + "def f(a: optcompat.Optimizer, b: tf.optimizers.Optimizer): ...\n",
    ),
    "table of classes": (
        TF + 'kinds = {"a": tf.optimizers.Adam}\nkinds[name](lr=0.1)\n',
        WITH_COMPAT + 'kinds = {"a": optcompat.Adam}\nkinds[name](lr=0.1)\n',
    ),
    "class in a variable": (
        TF + "Kind = tf.optimizers.SGD\nKind(lr=0.1, decay=0.1)\n",
        WITH_COMPAT + "Kind = optcompat.SGD\nKind(lr=0.1, decay=0.1)\n",
    ),
    "getattr": (
        TF + "getattr(tf.keras.optimizers, name)(lr=0.1)\n",
        WITH_COMPAT + "getattr(optcompat, name)(lr=0.1)\n",
    ),
    "eval": (
        'from keras.optimizers import Adam\neval("Ad" + "am")(lr=0.1)\n',
        'from optcompat import Adam\neval("Ad" + "am")(lr=0.1)\n',
    ),
    "from_config": (
        TF + "tf.optimizers.Adam.from_config(config)\n",
        WITH_COMPAT + "optcompat.Adam.from_config(config)\n",
    ),
    "isinstance goes with the instances": (
        TF + "isinstance(tf.optimizers.SGD(), tf.optimizers.SGD)\n",
        WITH_COMPAT + "isinstance(optcompat.SGD(), optcompat.SGD)\n",
    ),
    "either Keras or torch": (
        "if a:\n    from torch.optim import Adam\nelse:\n    from keras.optimizers import Adam\n"
        "Adam(lr=0.1)\n",
        "if a:\n    from torch.optim import Adam\nelse:\n    from optcompat import Adam\n"
        "Adam(lr=0.1)\n",
    ),
}


@pytest.mark.parametrize(("before", "after"), CHANGED.values(), ids=CHANGED)
def test_references_are_rewritten(rewrite, before, after):
    assert rewrite(before).text == after


LEFT = {
    "torch": "import keras\nfrom torch.optim import Adam\nAdam(params, lr=0.1)\n",
    "torch, dotted": TF + "import torch\ntorch.optim.SGD(params, lr=0.1)\n",
    "torch, by a later star": "from keras.optimizers import *\nfrom torch.optim import *\n"
    "Adam(lr=0.1)\n",
    "another library": TF + "from chainer import optimizers\noptimizers.Adam(lr=0.1)\n",
    "a relative import": TF + "from .optimizers import Adam\nAdam(lr=0.1)\n",
    "never imported": TF + "Adam(lr=0.1)\n",
    "a parameter shadows": "from keras.optimizers import Adam\ndef f(Adam):\n    Adam(lr=0.1)\n",
    "a class shadows": "from keras.optimizers import Adam\nclass Adam: ...\nAdam(lr=0.1)\n",
    "a later import shadows": "from keras.optimizers import SGD\nfrom mine import SGD\nSGD(lr=1)\n",
    "a comprehension shadows": "import keras\n[keras.optimizers.Nadam() for keras in fakes]\n",
    "strings and comments": TF + '# tf.optimizers.Nadam(lr=1)\nx = "tf.optimizers.Nadam(lr=1)"\n',
    "the base in a test": TF + "isinstance(x, tf.keras.optimizers.Optimizer)\n",
    "a schedule": TF + "tf.keras.optimizers.schedules.ExponentialDecay(0.1, 9, 0.5)\n",
    "an unused import that works": "from tensorflow.keras.optimizers import Adam\n",
}


@pytest.mark.parametrize("text", LEFT.values(), ids=LEFT)
def test_what_is_not_ours_is_left_alone(rewrite, text):
    assert rewrite(text).text == text


def test_a_name_is_followed_through_the_projects_own_modules(rewrite):
    result = rewrite(
        {
            "lib/__init__.py": "",
            "lib/backend.py": "from tensorflow import keras\n",
            "lib/names.py": "from .backend import keras\nAdam = keras.optimizers.Adam\n",
            "train.py": "from lib.backend import keras\nfrom lib.names import Adam\n"
            "a, b = keras.optimizers.SGD(lr=0.1), Adam(lr=0.1)\n",
        }
    )
    assert result["lib/names.py"].endswith("import optcompat\nAdam = optcompat.Adam\n")
    assert result.text.endswith("keras.optimizers.SGD(learning_rate=0.1), Adam(lr=0.1)\n")


def test_a_name_that_can_be_the_projects_own_class_keeps_its_uses(rewrite):
    library = code("""
        from backend import keras
        class Adam(keras.optimizers.Optimizer):
            def _resource_apply_dense(self, grad, var):
                return super(Adam, self)
        if standalone:
            Adam = keras.optimizers.Adam
    """)
    user = "from library import Adam\nAdam(0.1, correct_bias=False)\n"
    result = rewrite({"backend.py": "import keras\n", "library.py": library, "train.py": user})
    assert "super(Adam, self)" in result["library.py"] and result.text == user


def test_an_import_that_another_file_takes_is_moved_and_not_removed(rewrite):
    result = rewrite(
        {
            "shared.py": "from keras.optimizers.legacy import Nadam\n",
            "train.py": "from shared import Nadam\nNadam(lr=0.1)\n",
        }
    )
    assert result["shared.py"] == "from optcompat import Nadam\n"


def test_a_path_without_a_successor_needs_a_person(rewrite):
    result = rewrite(TF + "tf.keras.optimizers.legacy.NonFusedAdam()\n")
    assert result.manual == [("OM103", 2)] and not result.changed


def test_an_import_that_is_gone_and_still_needed_needs_a_person(rewrite):
    result = rewrite({"pkg/__init__.py": "from keras.mixed_precision import experimental\n"})
    assert result.manual == [("OM103", 1)] and not result.changed
