"""`verify` passes what is right, fails on each way of being wrong, and names what it left out."""

import json
import re
import shlex
import shutil
import warnings
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from typer.testing import CliRunner

import optmigrate
from fixtures.scripts import zoo
from optmigrate._cli import build_app
from optmigrate._verify import replay

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "fixtures"


def convert(source, destination, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optmigrate.MigrationWarning)
        optmigrate.convert(FIXTURES / source, destination, **options)
    return destination


def verify(source, converted, steps=3, **options):
    return optmigrate.verify(FIXTURES / source, converted, steps=steps, **options)


def having(outcome, found):
    return {check.name: check.detail for check in found.checks if check.outcome == outcome}


def tampered(source, change, tmp_path, **options):
    """What `verify` finds different after `change(model)` on a right conversion."""
    path = convert(source, tmp_path / "model.keras", **options)
    model = keras.models.load_model(path)
    change(model)
    model.save(path)
    found = verify(source, path)
    assert not found.ok and not found
    return having("different", found)


def swap(first, second):
    held = first.numpy()
    first.assign(second.numpy())
    second.assign(held)


def mlp():
    return zoo.mlp(keras)


@pytest.mark.parametrize(
    ("source", "reference"),
    [
        ("keras224/rmsprop.h5", "legacy.RMSprop"),
        ("keras224/sgd_words.h5", "legacy.SGD"),
        ("tf210/sgd.h5", "legacy.SGD"),
        ("tf210/ftrl_words.h5", "legacy.Ftrl"),
        ("tf210/schedule.h5", "legacy.Adam"),
        ("tf210/thawed.h5", "legacy.Adam"),
        ("tf210/deep_saved_model", "legacy.Nadam"),
        ("tf215/lion.h5", "tf_keras.optimizers.Lion"),
        ("tf215/deep.keras", "tf_keras.optimizers.Adam"),
    ],
)
def test_a_right_conversion_of_a_whole_model_passes_every_kind_of_check(
    source, reference, tmp_path
):
    found = verify(source, convert(source, tmp_path / "model.keras"))
    assert found.ok, having("different", found)
    assert having("same", found).keys() >= {"weights", "predictions", "slots", "settings", "replay"}
    assert found.replays[0].reference.endswith(reference)


@pytest.mark.parametrize(
    ("source", "name", "options"),
    [
        ("tf210/loss_scale", "model.keras", {"build": mlp}),
        ("tf210/pair", "model.keras", {"build": mlp, "objects": "critic"}),
        ("tf115/train_adam", "model.keras", {"build": mlp}),
        ("tf115/train_rmsprop", "model.keras", {"build": mlp, "target": "compat"}),
        ("tf115/train_adagrad", "model.keras", {"build": mlp, "target": "compat"}),
        ("tf115/train_momentum", "model.keras", {"build": mlp}),
        ("tf210/subclassed", "model.weights.h5", {"build": lambda: zoo.subclassed(keras)}),
        ("tf210/nadam.h5", "model.weights.h5", {}),
        ("tf210/adam.h5", "model.weights.h5", {}),
    ],
)
def test_other_sources_and_destinations_pass(source, name, options, tmp_path):
    path = convert(source, tmp_path / name, **options)
    found = verify(source, path, **{k: v for k, v in options.items() if k != "target"})
    assert found.ok, having("different", found)
    assert having("same", found).keys() >= {"predictions", "slots", "replay"}


def test_an_optimizer_s_state_alone_has_no_predictions_to_check(tmp_path):
    options = {"build": mlp, "optimizer": "Nadam"}
    path = convert("tf210/list.npz", tmp_path / "model.keras", **options)
    found = verify("tf210/list.npz", path, **options)
    assert found.ok and having("same", found).keys() >= {"slots", "replay"}


@pytest.mark.parametrize(("source", "name"), [("tf210/pair", "ckpt"), ("tf210/sgd.h5", "model.h5")])
def test_the_output_for_tf_keras_passes(source, name, tmp_path):
    options = {"build": mlp, "objects": "critic"} if name == "ckpt" else {}
    found = verify(source, convert(source, tmp_path / name, target="tf-keras"), **options)
    assert found.ok, having("different", found)
    assert len(found.replays) == 1 + (name == "ckpt")


@pytest.mark.parametrize("target", ["keras", "compat"])
def test_swapped_slots_fail(target, tmp_path):
    def change(model):
        up, down = (model.get_layer(name).kernel for name in ("up", "down"))
        if target == "compat":
            swap(model.optimizer.get_slot(up, "m"), model.optimizer.get_slot(down, "m"))
        else:
            swap(model.optimizer._momentums[0], model.optimizer._momentums[2])

    different = tampered("tf210/adam.h5", change, tmp_path, target=target)
    assert different.keys() == {"slots", "replay"}
    assert "up/kernel/m" in different["slots"] and "down/kernel/m" in different["slots"]


def test_a_reset_step_count_fails(tmp_path):
    different = tampered("tf210/adam.h5", lambda m: m.optimizer.iterations.assign(0), tmp_path)
    assert different.keys() == {"step count", "replay"}
    assert different["step count"] == f"0, but was {zoo.SAVED_AT}"


@pytest.mark.parametrize(
    ("epsilon", "seen"), [(1e-3, {"settings", "replay"}), (1e-8, {"settings"})]
)
def test_a_wrong_epsilon_fails_even_where_these_gradients_hide_it(epsilon, seen, tmp_path):
    def change(model):
        model.optimizer.epsilon = epsilon

    different = tampered("tf210/adam.h5", change, tmp_path)
    assert different.keys() == seen
    assert different["settings"] == f"epsilon is {epsilon:g}, but was 1e-07"


def test_a_wrong_momentum_cache_fails(tmp_path):
    different = tampered("tf210/nadam.h5", lambda m: m.optimizer._m_cache.assign(1.0), tmp_path)
    assert different.keys() == {"momentum cache", "replay"}


def test_a_lost_decay_fails_by_the_rate_that_it_gives(tmp_path):
    path = convert("tf210/sgd.h5", tmp_path / "model.keras", settings={"decay": 0})
    detail = having("different", verify("tf210/sgd.h5", path))["settings"]
    assert detail == f"the learning rate at step 6 is 0.05, but was {0.05 / (1 + 0.1 * 6):g}"


def test_one_changed_bit_in_a_weight_fails(tmp_path):
    def change(model):
        bias = model.get_layer("head").bias
        bias.assign(np.nextafter(bias.numpy(), np.float32(9)))

    assert "head/bias" in tampered("tf210/adam.h5", change, tmp_path)["weights"]


def test_swapped_layers_fail_by_their_names_and_by_the_predictions(tmp_path):
    def change(model):
        swap(model.get_layer("up").kernel, model.get_layer("down").kernel)

    different = tampered("tf210/adam.h5", change, tmp_path)
    assert "hold the values of another layer" in different["weights"]
    assert "predictions" in different


def test_a_model_that_computes_something_else_fails(tmp_path):
    def change(model):
        model.get_layer("down").activation = keras.activations.softsign

    assert tampered("tf210/adam.h5", change, tmp_path).keys() == {
        "predictions",
        "loss",
        "gradients",
    }


def test_a_weights_file_is_read_and_not_taken_from_the_source(tmp_path):
    path = convert("tf210/adam.h5", tmp_path / "model.weights.h5")
    with h5py.File(path, "r+") as file:
        file["optimizer/vars/0"][()] = 0
    assert "step count" in having("different", verify("tf210/adam.h5", path))


def test_embeddings_get_sparse_gradients_on_which_stock_adam_drifts(tmp_path):
    path = convert("tf210/adam_words.h5", tmp_path / "model.keras", target="keras")
    found = verify("tf210/adam_words.h5", path, steps=100)
    assert having("different", found).keys() == {"replay"}
    worst, *others = found.replays[0].worst.items()
    assert worst[0].endswith("words/embeddings") and worst[1] > 0.01
    assert all(drift < 1e-5 for _, drift in others)


def test_the_drift_is_the_gap_over_the_distance_moved(tmp_path):
    """Plain SGD at 1.5 times the rate goes half as far again, whatever the gradients."""
    path = convert("keras224/plain_sgd.h5", tmp_path / "m.keras", settings={"learning_rate": 0.075})
    np.testing.assert_allclose(verify("keras224/plain_sgd.h5", path).replays[0].drift, 0.5, 1e-3)


def test_a_dropped_optimizer_is_a_difference_unless_it_was_meant(tmp_path):
    path = convert("tf210/adam.h5", tmp_path / "model.keras", weights_only=True)
    assert having("different", verify("tf210/adam.h5", path)).keys() == {"optimizer"}
    assert verify("tf210/adam.h5", path, weights_only=True).ok


def test_what_a_checkpoint_lacks_is_taken_from_the_conversion_and_named(tmp_path):
    path = convert("tf115/adam", tmp_path / "model.keras", build=mlp, settings={"epsilon": 0.1})
    found = verify("tf115/adam", path, build=mlp)
    assert found.ok
    assert "epsilon" in having("not checked", found)["assumptions"]
    assert not verify("tf115/adam", path, build=mlp, settings={"epsilon": 1e-7}).ok


def test_nan_that_was_in_the_source_is_no_difference_and_never_the_same(tmp_path):
    source = shutil.copy(FIXTURES / "tf210/adam.h5", tmp_path)
    with h5py.File(source, "r+") as file:
        file["model_weights/up/up/kernel:0"][0, 0] = np.nan
    found = verify(source, convert(source, tmp_path / "model.keras"))
    assert not found.ok and not having("different", found)
    unchecked = {name for name, why in having("not checked", found).items() if "NaN" in why}
    assert unchecked == {"weights", "predictions", "loss", "gradients", "replay"}


@pytest.mark.parametrize("target", ["keras", "compat"])
def test_a_replay_in_groups_and_on_first_rows_finds_the_same(target, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "_SMALLEST_GROUP", 4)
    path = convert("tf210/nadam.h5", tmp_path / "model.keras", target=target)
    (found,) = verify("tf210/nadam.h5", path).replays
    assert found.drift[-1] < 1e-5 if target == "compat" else found.drift[-1] > 1e-2


@pytest.mark.parametrize(
    ("converted", "options", "said"),
    [
        ("tf210/sgd.h5", {}, "not a file that `optmigrate convert` writes"),
        ("tf210/sgd.h5", {"steps": 0}, "1 or more"),
        ("tf210/sgd.h5", {"plot": "drift.txt"}, r"\.png, \.svg or \.pdf"),
        ("tf210/sgd.h5", {"plot": "absent/drift.png"}, "folder"),
        ("absent.keras", {}, "does not exist"),
    ],
)
def test_bad_input_is_a_typed_error(converted, options, said):
    with pytest.raises(optmigrate.OptmigrateError, match=said):
        verify("tf210/adam.h5", FIXTURES / converted, **options)


def test_the_plot_never_replaces_the_source(tmp_path):
    source = shutil.copy(FIXTURES / "tf210/adam.h5", tmp_path / "model.png")
    with pytest.raises(optmigrate.UsageError, match="one of the files to compare"):
        verify(source, source, plot=source)


def run(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)))


def test_the_command_exits_1_on_a_difference_and_prints_json(tmp_path):
    path = convert("tf210/nadam.h5", tmp_path / "model.keras", target="keras")
    done = run("verify", FIXTURES / "tf210/nadam.h5", path, "--steps", 4, "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["ok"], len(report["replays"][0]["drift"])) == (1, False, 4)
    assert [c["name"] for c in report["checks"] if c["outcome"] == "different"] == ["replay"]


def test_the_manuals_example_prints_what_it_shows_and_draws_three_curves(tmp_path, monkeypatch):
    page = (ROOT / "docs/verify.md").read_text()
    example = re.search(r"```console\n(.*?)```", page, re.DOTALL)[1].splitlines()
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    monkeypatch.chdir(tmp_path)
    for line in example:
        if line.startswith("$ optmigrate "):
            done = run(*shlex.split(line.replace(".png", ".svg --steps 8"))[2:])
            assert done.exit_code == 0

    def outline(lines):
        return [line[:31] for line in lines if not line.startswith(("$", " " * 31))]

    assert outline(done.stdout.splitlines()) == outline(example)
    picture = (tmp_path / "drift.svg").read_text()
    ends = dict(re.findall(r"<!-- (a fresh|stock|this conversion).*: (\S+) -->", picture))
    assert float(ends["this conversion"]) < 1e-5
    assert min(float(ends["stock"]), float(ends["a fresh"])) > 0.05
