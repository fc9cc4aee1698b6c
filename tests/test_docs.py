"""The manual's examples run, its links lead somewhere, and its error messages are Keras's own.

The pages of convert, verify and rewrite are run by the tests of those commands.
"""

import re
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optcompat
import optmigrate
from fixtures.scripts import zoo
from tests import catalog_pages

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def text(page):
    return PAGES[page].read_text("utf-8")


def run_examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", text(page), re.M | re.S)
    assert blocks
    try:
        for block in blocks:
            assert "assert " in block
            exec(compile(block, page, "exec"), {"__name__": "example"})
    finally:
        optcompat.uninstall()


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["run.md", "python.md", "backends.md"])
def test_the_examples_run(page, clone):
    run_examples(page)


@pytest.mark.slow
def test_the_readme_s_first_command_converts_and_verifies(clone):
    arguments = shlex.split(re.search(r"\.venv/bin/optmigrate (.*)", text("README.md"))[1])
    done = subprocess.run(
        [sys.executable, "-m", "optmigrate", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "No difference" in done.stdout
    run_examples("README.md")


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    assert page == "README.md" or f"(docs/{page})" in text("README.md")
    prose = re.sub(r"^```.*?^```", "", text(page), flags=re.M | re.S)
    for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", prose):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("package", [optcompat, optmigrate])
def test_every_public_name_is_documented(package):
    assert [n for n in package.__all__ if not re.search(rf"`{n}[`(]", text("python.md"))] == []


@pytest.mark.parametrize("page", catalog_pages.PAGES)
def test_the_tables_from_the_catalog_are_current(page):
    assert text(page) == catalog_pages.page(page), "Run `python -m tests.catalog_pages`."


def test_the_index_quotes_what_keras_says(clone):
    stock, old = keras.optimizers, "fixtures/tf210/"

    def reuse():
        optimizer = stock.Adam()
        for _ in range(2):
            optimizer.apply([tf.ones(1)], [keras.Variable([1.0])])

    def restore_in_tf_keras():
        model = zoo.mlp(tf_keras)
        model.compile(tf_keras.optimizers.Adam(), "mse")
        model.load_weights(old + "renamed/ckpt")

    said = []
    for attempt in (
        lambda: stock.Adam(lr=1.0),
        lambda: stock.Adam(decay=1.0),
        lambda: stock.Adam(1),
        lambda: stock.legacy.Adam(),
        lambda: stock.Adam().variables(),
        *(lambda n=n: getattr(stock.Adam(), n) for n in ("lr", "minimize", "get_weights")),
        lambda: stock.Adam()._set_hyper,
        lambda: stock.LossScaleOptimizer(stock.Adam()).get_scaled_loss,
        lambda: stock.Optimizer(name="Mine"),
        lambda: __import__("keras.optimizer_v2"),
        lambda: keras.backend.set_value,
        lambda: tf.keras.backend.set_value(stock.Adam().learning_rate, 0.1),
        lambda: zoo.mlp(keras).compile(tf_keras.optimizers.legacy.Adam()),
        lambda: zoo.mlp(keras).save_weights("old.h5"),
        lambda: keras.saving.load_model(old + "deep.h5"),
        lambda: keras.saving.load_model(old + "deep_saved_model"),
        lambda: keras.saving.load_model("fixtures/tf215/deep.keras"),
        lambda: keras.Sequential().fit_generator,
        lambda: keras.layers.Dense(1, bias=False),
        lambda: keras.utils.to_categorical([1], dtype="int32"),
        lambda: np.float,
        lambda: exec("from keras.layers import Deconv2D"),
        reuse,
        restore_in_tf_keras,
    ):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                attempt()
            except Exception as error:
                said.append(str(error))
        said += [str(warning.message) for warning in caught]
    quoted = re.findall(r"^\| (`+) ?(.+?) ?\1 \|", text("errors.md"), re.M)
    assert len(quoted) > 20
    patterns = [re.escape(quote).replace("X'", r"[\w.]+'") for _, quote in quoted]
    assert [pattern for pattern in patterns if not re.search(pattern, "\n".join(said))] == []
