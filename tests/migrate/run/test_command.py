import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.surface import forks


@pytest.mark.slow
def test_a_legacy_script_runs_until_it_needs_tf1(tmp_path):
    script = shutil.copy(Path(__file__).with_name("legacy_script.py"), tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "optmigrate", "run", script], capture_output=True, text=True
    )
    assert done.stdout.split() == [str(8 - 0.5 - 2 / 2)] * 2
    assert done.returncode == 1
    assert done.stderr.startswith("optmigrate: running as code for tf2.10: assumed")
    assert f'Traceback (most recent call last):\n  File "{script}"' in done.stderr
    assert "`tensorflow.layers` is gone" in done.stderr and "in TF1 graph mode" in done.stderr


def result_with_pin(folder, pin, text):
    project = folder / "project"
    project.mkdir()
    (project / "requirements.txt").write_text(pin)
    (project / "train.py").write_text(textwrap.dedent(text))
    outcome = forks.optmigrate(project, "run", "train.py")
    assert outcome.status == 0, outcome.output
    return outcome.result["result"]


@pytest.mark.parametrize(("pin", "epsilon"), [("keras==2.1.2", 1e-8), ("keras==2.1.3", 1e-7)])
def test_the_default_epsilon_is_that_of_the_pinned_release(pin, epsilon, tmp_path):
    text = """
        from keras.optimizers import Adam, RMSprop, get
        result = [one.epsilon for one in (Adam(), get("nadam"), RMSprop(0.1, 0.9, 0.5))]
    """
    assert result_with_pin(tmp_path, pin, text) == [epsilon, epsilon, 0.5]


@pytest.mark.parametrize(
    ("pin", "package", "step"),
    [("tensorflow==1.13.2", "tensorflow.keras", 1), ("keras==2.2.4", "keras", 0.5**0.5)],
)
def test_clipnorm_is_that_of_the_pinned_release(pin, package, step, tmp_path):
    # The kernel and the bias each have the gradient -10.
    text = f"""
        import numpy as np
        from {package} import layers, models, optimizers

        class OwnSGD(optimizers.Optimizer):
            def get_updates(self, loss, params):
                return [(p, p - g) for p, g in zip(params, self.get_gradients(loss, params))]

        result = []
        for optimizer in (optimizers.SGD(1.0, clipnorm=1.0), OwnSGD(clipnorm=1.0)):
            model = models.Sequential([layers.Dense(1, kernel_initializer="zeros", input_dim=1)])
            model.compile(optimizer, "mse")
            model.train_on_batch(np.ones((1, 1)), np.full((1, 1), 5.0))
            result += model.get_weights()
    """
    assert result_with_pin(tmp_path, pin, text) == pytest.approx([step] * 4)
