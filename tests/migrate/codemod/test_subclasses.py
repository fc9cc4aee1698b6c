"""OM401 to OM403 and OM901, and what can only be reported: OM902 and OM903."""

import pytest

from tests.migrate.codemod.rewriting import TF, WITH_COMPAT, code

HOOK = "    def _resource_apply_dense(self, grad, var): ...\n"
GRAPH = "    def get_updates(self, loss, params): ...\n"


@pytest.mark.parametrize(
    ("base", "new"),
    [
        ("tf.keras.optimizers.Optimizer", "optcompat.Optimizer"),
        ("tf.keras.optimizers.legacy.Optimizer, metaclass=M", "optcompat.Optimizer, metaclass=M"),
        ("Mixin, tf.optimizers.Adam", "Mixin, optcompat.Adam"),
    ],
)
def test_a_subclass_gets_the_legacy_base_and_its_callers_stay(rewrite, base, new):
    use = "Mine(lr=0.1, decay=0.1)\n"
    text = rewrite(f"{TF}class Mine({base}):\n{HOOK}{use}").text
    assert text == f"{WITH_COMPAT}class Mine({new}):\n{HOOK}{use}"


def test_a_base_is_followed_across_files(rewrite):
    result = rewrite(
        {
            "pkg/__init__.py": "from .mine import Mine\n",
            "pkg/base.py": "from tensorflow.python.keras.optimizer_v2.optimizer_v2 "
            "import OptimizerV2\nclass Base(OptimizerV2): ...\n",
            "pkg/mine.py": "from keras import backend as K\nfrom .base import Base\n"
            "class Mine(Base):\n    def _resource_apply_dense(self, grad, var): K.sqrt(grad)\n",
            "train.py": "import pkg\nopt = pkg.Mine(lr=0.1)\n",
        }
    )
    assert result.changed == ["pkg/base.py", "pkg/mine.py"]
    assert result["pkg/base.py"].startswith("from optcompat import Optimizer as OptimizerV2\n")
    assert result["pkg/mine.py"].startswith("from tensorflow.keras import backend as K\n")


def test_a_base_that_is_picked_at_run_time_moves_in_each_branch(rewrite):
    text = code("""
        if hasattr(tf.keras.optimizers, "legacy"):
            Base = tf.keras.optimizers.legacy.Optimizer
        else:
            Base = tf.keras.optimizers.Optimizer
        class Mine(Base):
    """)
    assert rewrite(TF + text + HOOK).text.count("Base = optcompat.Optimizer\n") == 2


@pytest.mark.parametrize(
    "text",
    [
        "class Mine(tf.keras.optimizers.Optimizer):\n"
        "    def update_step(self, gradient, variable, learning_rate): ...\n",
        "import torch\nclass Mine(torch.optim.Optimizer):\n    def step(self): ...\n",
        "from transformers import AutoModel\n",
    ],
)
def test_other_classes_and_libraries_are_left_alone(rewrite, text):
    assert not rewrite(TF + text).findings


def test_the_legacy_classes_are_installed_before_a_library_is_first_imported(rewrite):
    imports = (
        "from tensorflow_addons import layers\nfrom tensorflow_addons.optimizers import Yogi\n"
    )
    assert rewrite(imports).text == "import optcompat\noptcompat.install()\n" + imports


@pytest.mark.parametrize(
    ("text", "rule", "remedy"),
    [
        ("tf.train.AdamOptimizer(0.1)\n", "OM902", "epsilon=1e-8"),
        ("tf.compat.v1.train.MomentumOptimizer(0.1, 0.9)\n", "OM902", "optcompat.SGD"),
    ],
)
def test_what_cannot_be_rewritten_is_reported_with_its_line_and_a_remedy(
    rewrite, text, rule, remedy
):
    result = rewrite(TF + text)
    assert result.manual == [(rule, 2)] and remedy in result.said and not result.changed


def test_a_library_that_is_imported_by_name_is_prepared_for_too(rewrite):
    load = 'importlib.import_module("tensorflow_addons.optimizers")\n'
    text = rewrite(f"import importlib\n{load}").text
    assert text == f"import importlib\nimport optcompat\noptcompat.install()\n{load}"


def test_a_subclass_with_both_styles_moves_without_a_report(rewrite):
    result = rewrite(f"{TF}class Both(tf.optimizers.Optimizer):\n{GRAPH}{HOOK}")
    assert result.changed and not result.manual


@pytest.mark.parametrize(
    "switch",
    ['import os\nos.environ["TF_USE_LEGACY_KERAS"] = "1"\n', "from tf_keras.layers import Dense\n"],
)
def test_files_that_run_on_keras_2_are_left_whole_and_the_others_go_on(rewrite, switch):
    old = TF + "tf.optimizers.Nadam(lr=0.1)\n"
    result = rewrite({"train.py": f"{switch}import helper\n", "helper.py": old, "other.py": old})
    assert result.changed == ["other.py"] and ("OM903", 2) in result.manual


def test_a_subclass_on_get_updates_gets_a_base_that_calls_it(rewrite):
    result = rewrite(f"{TF}class Old(tf.keras.optimizers.Adam):\n{GRAPH}")
    assert "class Old(optcompat.keras23.Adam):" in result.text and not result.manual


def test_fit_is_made_to_call_a_subclass_s_own_way_to_gradients(rewrite_whole):
    own = "class Mine(tf.optimizers.SGD):\n    def _compute_gradients(self, *args): ...\n"
    assert '"optimizer_names"' in rewrite_whole(f"{TF}{own}model.fit(x, y)\n").text
