"""OM103 to OM105: every row of the catalog is honoured, and what has no row is reported."""

import ast

import pytest

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.api.rows import NotCovered
from optcatalog.eras import KERAS22, TF210, TF215
from optmigrate._codemod.api.ports import is_package, needs_old_names
from optmigrate._codemod.optimizers.holders import is_tf1_optimizer
from tests.migrate.codemod.rewriting import code

ERAS = pytest.mark.parametrize("era", [KERAS22, TF210, TF215], ids=lambda era: era.name)
HEAD = "import keras\nimport numpy\nimport tensorflow\n"


def lines_by_action(result):
    first = HEAD.count("\n") + 1
    found = {"edit": set(), "manual": set(), "note": set()}
    for finding in result.findings:
        if finding.code != "OM305":
            found[finding.action].add(finding.line - first)
    return found


@ERAS
def test_every_name_with_a_row_is_reported_or_ends_as_something_that_exists(rewrite, era):
    names = [
        old for old in paths.names(era) if not (is_package(old, era) or needs_old_names(old, era))
    ]
    lost = {n for n, old in enumerate(names) if isinstance(paths.follow(old, era).row, NotCovered)}
    lost |= {
        n for n, old in enumerate(names) if is_tf1_optimizer(f"tensorflow.compat.v1.{old[11:]}")
    }
    result = rewrite(HEAD + "".join(f"found = [{old}]\n" for old in names), era=era.name)
    assert {names[n] for n in lines_by_action(result)["manual"] ^ lost} == set()

    statements = ast.parse(result.text).body
    uses = [s for s in statements if isinstance(s, ast.Assign)]
    kept = [s for s in statements if isinstance(s, ast.Import | ast.ImportFrom)]
    kept += [use for n, use in enumerate(uses) if n not in lost]
    namespace, failures = {}, []
    for statement in kept:  # On plain Keras 3, without the line that switches anything on.
        try:
            exec(ast.unparse(statement), namespace)
        except (AttributeError, ImportError) as error:
            failures.append(str(error))
    assert not failures


@ERAS
def test_every_old_keyword_is_edited_reported_or_left_to_the_shim(rewrite, era):
    calls = []
    for path, row in paths.arguments(era).items():
        owner, _, name = path.rpartition(".")
        is_method = name in interface("keras3").members(owner)
        if path in interface("keras3") and ".optimizers." not in path and name != "load_weights":
            callee = f"{owner}().{name}" if is_method else path
            keywords = {*row.renamed, *row.dropped, *row.refused}.difference(row.for_helper)
            calls += [f"{callee}({keyword}=(7,))" for keyword in sorted(keywords)]
    found = lines_by_action(rewrite(HEAD + "".join(f"{call}\n" for call in calls), era=era.name))
    assert [call for n, call in enumerate(calls) if n not in found["edit"] | found["manual"]] == []


@ERAS
def test_every_member_with_a_row_is_edited_or_reported(rewrite, era):
    uses = [
        f"{owner}().{name}{'' if getattr(row, 'is_attribute', True) else '()'}"
        for name, rows in paths.members(era).items()
        for row in rows
        for owner in [row.old.rpartition(".")[0]]
    ]
    found = lines_by_action(rewrite(HEAD + "".join(f"{use}\n" for use in uses), era=era.name))
    assert [use for n, use in enumerate(uses) if n not in found["edit"] | found["manual"]] == []


PORTS = {
    "one row moves a module, and the imports are joined": (
        """
        from keras.layers import Input
        from keras.layers.advanced_activations import LeakyReLU
        from keras.layers.core import Dense, Flatten, Input
        y = LeakyReLU(alpha=0.2)(Dense(output_dim=4, init="uniform")(Input(4)))
        """,
        """
        from keras.layers import Input, LeakyReLU, Dense
        y = LeakyReLU(negative_slope=0.2)(Dense(units=4, kernel_initializer="uniform")(Input((4,))))
        """,
    ),
    "a module that is gone": (
        "import keras\nfrom keras.utils import np_utils\nnp_utils.to_categorical(y, 3)\n",
        "import keras\nkeras.utils.to_categorical(y, 3)\n",
    ),
    "a module that NumPy let out": (
        "import keras, warnings\nimport numpy as np\nnp.warnings.warn(np.pi, warnings)\n",
        "import keras, warnings\nimport numpy as np\nwarnings.warn(np.pi, warnings)\n",
    ),
    "an import that only a removed argument used": (
        "import keras\nfrom os import cpu_count\nmodel.fit(x, workers=cpu_count())\n",
        "import keras\nmodel.fit(x)\n",
    ),
    "TensorFlow's private copy": (
        "from tensorflow.python.keras.models import Sequential\nSequential()\n",
        "from tensorflow.keras.models import Sequential\nSequential()\n",
    ),
    "sizes that are no ints": (
        "from keras.layers import Dense\nn = w / 2\nDense(n), Dense(units=n * 2), Dense(w // 2)\n",
        "from keras.layers import Dense\nn = w / 2\n"
        "Dense(int(n)), Dense(units=int(n * 2)), Dense(w // 2)\n",
    ),
    "probabilities": (
        "import keras\nm = keras.Sequential()\nm.predict_proba(x, 8)\n",
        "import keras\nm = keras.Sequential()\nm.predict(x, 8, verbose=0)\n",
    ),
    "a whole dotted import": (
        "import keras.layers.core\nkeras.layers.core.Dense(1)\n",
        "import keras\nkeras.layers.Dense(1)\n",
    ),
    "a star": (
        "from keras.layers.core import *\nDense(K.floatx())\n",
        "from keras.layers import *\nimport keras\nDense(keras.backend.floatx())\n",
    ),
    "a long chain of aliases": (
        "import keras\na0 = keras\n"
        + "".join(f"a{n + 1} = a{n}\n" for n in range(30))
        + "a30.layers.core.Dense(1)\n",
        "import keras\na0 = keras\n"
        + "".join(f"a{n + 1} = a{n}\n" for n in range(30))
        + "keras.layers.Dense(1)\n",
    ),
    "the backend, where some of it has no plain form": (
        "from keras import backend as K\nK.sum(K.clip(x, K.epsilon(), 1), axis=-1)\n",
        "from tensorflow.keras import backend as K\nfrom keras import ops\n"
        "ops.sum(K.clip(x, K.epsilon(), 1), axis=-1)\n",
    ),
    "TensorFlow's own copy of Keras 2": (
        "from tensorflow.python.keras.layers import Dense\nDense(1)\n",
        "from tensorflow.keras.layers import Dense\nDense(1)\n",
    ),
    "a name that tf.keras has under another": (
        "import tensorflow as tf\ntf.keras.losses.mean_squared_error(a, b)\n",
        "import tensorflow as tf\ntf.keras.losses.mse(a, b)\n",
    ),
    "NumPy": (
        "import numpy as np\nbest = np.Inf, np.float(1)\n",
        "import numpy as np\nbest = np.inf, float(1)\n",
    ),
    "Keras 1's kernel and lengths": (
        "from keras.layers import *\nConv2D(8, 3, 3, border_mode='same')\n"
        "Embedding(9, 2, input_length=5, weights=[])\n",
        "from keras.layers import *\nConv2D(8, (3, 3), padding='same')\n"
        "Embedding(9, 2, input_shape=(5,), weights=[])\n",
    ),
    "a weight with its name first": (
        "import keras\nkeras.layers.Layer().add_weight('w', (3,))\n",
        "import keras\nkeras.layers.Layer().add_weight(name='w', shape=(3,))\n",
    ),
    "a value that is spelled differently": (
        "import tensorflow as tf\n"
        "tf.keras.losses.Huber(reduction=tf.keras.losses.Reduction.AUTO)\n",
        "import tensorflow as tf\ntf.keras.losses.Huber(reduction='sum_over_batch_size')\n",
    ),
    "a model's keywords": (
        "import keras\nkeras.Model(input=a, output=b)\n",
        "import keras\nkeras.Model(inputs=a, outputs=b)\n",
    ),
}


@pytest.mark.parametrize(("before", "after"), PORTS.values(), ids=PORTS)
def test_the_usual_port_is_plain_keras_3(rewrite, before, after):
    result = rewrite(code(before), era="keras2.2")
    assert result.text == code(after) and not result.manual


def test_a_name_that_another_file_hands_on_is_mended_where_it_is_imported(rewrite):
    files = {
        "common.py": "from keras.layers.core import Dense\nimport keras.backend as K\n",
        "train.py": "from common import *\nDense(output_dim=1)(K.dot(a, b))\n",
    }
    result = rewrite(files, era="keras2.2")
    assert result["common.py"].startswith("from keras.layers import Dense\n")
    assert result.text.endswith("Dense(units=1)(tf.keras.backend.dot(a, b))\n")


@pytest.mark.parametrize(
    ("text", "rule", "said"),
    [
        ("keras.layers.Dence(1)", "OM103", "keras.layers.Dense"),
        ("from keras.engine.training_arrays import fit_loop; fit_loop()", "OM103", "fit_loop"),
        ("keras.layers.Dense(1, colour=3)", "OM104", "`colour`"),
        ("keras.layers.LSTM(1, time_major=True)", "OM104", "Swap"),
        ("keras.layers.Dense(units=1, output_dim=1)", "OM104", "twice"),
        ("keras.Model().to_yaml()", "OM105", "to_json"),
        (
            "import tensorflow.compat.v1 as v1; keras.layers.Dense(1)(v1.placeholder())",
            "OM904",
            "Input",
        ),
        ("keras.layers.merge([a, b], mode='sum')", "OM103", "keras.layers.merge"),
        ("model._feed_input_names", "OM105", "_feed_input_names"),
        ("from keras.layers import *; interfaces.legacy", "OM904", "`interfaces`"),
        (
            "from sklearn.pipeline import Pipeline; from keras.layers import *; Pipeline",
            "OM904",
            "over",
        ),
    ],
)
def test_what_is_gone_and_has_no_edit_needs_a_person(rewrite, text, rule, said):
    result = rewrite(f"import keras\n{text}\n", era="keras2.2")
    assert result.manual == [(rule, 2)] and said in result.said


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("from tensorflow_addons.layers import Maxout\nMaxout(2)", "OM403"),
        ("keras.Sequential()._feed_targets, keras.optimizers.Nadam()", "OM105"),
    ],
)
def test_what_needs_a_person_is_reported_again_once_the_rest_is_ported(rewrite, text, rule):
    ported = rewrite(f"import keras\nimport keras.backend as K\nK.mean(x)\n{text}\n").text
    assert "ops.mean" in ported
    assert [found for found, _ in rewrite(ported).manual] == [rule]


@pytest.mark.parametrize(
    "text",
    [
        "from sklearn.svm import SVC\nmodel = SVC()\nmodel.predict_proba(x)",
        "from sklearn.pipeline import make_pipeline\nmake_pipeline().fit(x).predict_proba(x)",
        "import numpy as np\nnp.bool = np.bool_",
        "def forecast(model): return model.predict(n_periods=3)",
        "model = keras.Sequential()\nmodel.history.history, keras.layers.SimpleRNN(1).states",
        "class Own:\n    def predict_classes(self): ...\nOwn().predict_classes()",
        "args.input_shape, tokenizer.vocab_size, archive.next()",
        "class A:\n    def f(self):\n        self.input_shape = 3\n        return self.input_shape",
        "try:\n    from keras.gone import x\nexcept ImportError:\n    x = None",
        "keras.Model(inputs=a, outputs=b, name='m').fit(x, y, 32, 10, verbose=0)",
        "keras.layers.Dense(1, input_dim=3, name='d'), keras.__version__",
        "def build(output_dim): return keras.layers.Dense(1, **options)\nbuild(output_dim=3)",
    ],
)
def test_other_code_is_left_alone(rewrite, text):
    result = rewrite(f"import keras\n{text}\n", era="keras2.2")
    assert not result.findings


def test_old_code_is_ported_although_the_pins_were_raised_first(rewrite):
    files = {
        "requirements.txt": "keras>=3\n",
        "nets.py": "from keras.layers.core import Dense\nDense(1)\n",
        "train.py": "import keras\nmodel.compile('sgd', 'mse', weights)\n"
        "model.fit(x, nb_epoch=2)\n",
    }
    result = rewrite(files)
    assert result["nets.py"] == "from keras.layers import Dense\nDense(1)\n"
    assert result.text == files["train.py"].replace("nb_epoch", "epochs")


@pytest.mark.parametrize("call", ["RNN(cell)(x)", "GRU(2)([x, state])"])
def test_a_call_that_keras_3s_recurrent_layers_lack_is_brought_back(rewrite_whole, call):
    assert "recurrent_calls" in rewrite_whole(f"import keras\nkeras.layers.{call}\n").text


def test_a_new_import_hides_no_name_in_a_file_that_imports_everything(rewrite):
    files = {
        "nets.py": "from keras.utils import np_utils\nnp_utils.normalize(x)\n",
        "train.py": "import utils\nfrom nets import *\nutils.plot()\n",
    }
    assert rewrite(files)["nets.py"].endswith("keras.utils.normalize(x)\n")
