"""`optmigrate inspect` and `optmigrate convert`."""

import json
import shutil
import subprocess
import sys

import keras
import pytest

import optmigrate
from optmigrate._cli import progress
from tests.migrate import users_code
from tests.migrate.support import FIXTURES, assert_resumes, cli, copied, edited, mlp

CODE = users_code.__file__
ADAM = {"m": 6, "v": 6}


@pytest.mark.parametrize(
    ("source", "kind", "optimizers"),
    [
        ("keras205/adam.h5", "h5-model", [("Adam", 6, ADAM)]),
        ("keras224/rmsprop.h5", "h5-model", [("RMSprop", None, {"rms": 6})]),
        ("keras224/ambiguous.h5", "h5-model", [("RMSprop", None, {"rms": 4})]),
        ("tf210/deep_weights.h5", "h5-weights", []),
        ("tf210/pair", "checkpoint", [("RMSprop", 6, {"rms": 6}), ("Adam", 6, ADAM)]),
        ("tf210/renamed/ckpt.index", "checkpoint", [(None, 6, ADAM)]),
        ("tf24/saved_model", "saved-model", [("Adam", 6, {"m": 3, "v": 3})]),
        ("tf115/train_momentum", "tf1-checkpoint", [("SGD", None, {"momentum": 6})]),
        ("tf115/train_adam", "tf1-checkpoint", [("Adam", 6, ADAM)]),
        ("tf215/deep.keras", "keras-zip", [("Adam", 6, {"m": 12, "v": 12})]),
        ("tf215/deep.weights.h5", "h5-weights-by-path", [(None, 6, None)]),
        ("tf210/list_with_config.pkl", "weight-list", [("Nadam", 6, ADAM)]),
    ],
)
def test_inspect_lists_the_format_and_the_optimizers(source, kind, optimizers):
    found = json.loads(cli("inspect", "--json", FIXTURES / source).out)
    assert found["format"] == kind
    assert [
        (o["class_name"], o["iterations"], o["slots"]) for o in found["optimizers"]
    ] == optimizers


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("tf210/adam.h5", "model.keras"),
        ("tf215/deep.keras", "model.h5"),
        ("tf24/saved_model", "a.pkl"),
    ],
)
def test_a_source_is_known_by_its_content(source, name, tmp_path):
    renamed = copied(source, tmp_path).rename(tmp_path / name)
    assert optmigrate.inspect(renamed).format == optmigrate.inspect(FIXTURES / source).format


def test_inspect_says_what_it_found_in_words():
    out = cli("inspect", "--tensors", FIXTURES / "tf210/renamed").out
    assert "Adam or Adamax" in out
    assert "layer_with_weights-2/kernel  (4, 1) float32  weight" in out


def test_importing_and_inspecting_an_h5_file_start_no_framework():
    code = (
        "import sys, optmigrate; from optmigrate._cli import build_app; "
        f"build_app()(['inspect', {str(FIXTURES / 'tf210/adam.h5')!r}], standalone_mode=False); "
        "assert not {'keras', 'tensorflow', 'h5py'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_convert_says_what_it_carried_which_class_it_chose_and_why(tmp_path):
    done = cli("convert", FIXTURES / "tf210/nadam.h5", tmp_path / "new.keras")
    assert (done.status, done.err) == (0, "")
    for text in ("6 arrays", "optcompat.Nadam, since", "m for 6, v for 6", "mean_squared_error"):
        assert text in done.out


def test_each_assumption_comes_with_its_override(tmp_path):
    source, new = FIXTURES / "tf115/train_rmsprop", tmp_path / "new.keras"
    done = cli("convert", source, new, "--model", f"{CODE}:build", "--set", "lr=.01", "--json")
    assert json.loads(done.out)["optimizers"][0]["assumed"] == {
        "rho": 0.9,
        "momentum": 0,
        "epsilon": 1e-10,
        "iterations": 0,
    }
    assert "assumed 1e-10. Override with --set epsilon=VALUE" in done.err
    assert_resumes(keras.models.load_model(new), "tf115/train_rmsprop")


def test_a_class_that_only_a_name_tells_is_listed_as_assumed(tmp_path):
    done = cli("convert", FIXTURES / "tf115/adam", tmp_path / "new.keras", "--model", CODE)
    assert "assumed Adam, after the name of its variables. Override with --optimizer" in done.err


def test_custom_objects_come_from_a_module(tmp_path):
    source, new = FIXTURES / "tf210/custom.h5", tmp_path / "new.keras"
    assert "`Gate`" in cli("convert", source, new).err
    done = cli("convert", source, new, "--custom-objects", CODE)
    assert (done.status, "Trend" in done.out) == (0, True)


def test_weights_only_is_a_way_out_of_an_ambiguous_file(tmp_path):
    source, new = FIXTURES / "keras224/ambiguous.h5", tmp_path / "new.keras"
    refused = cli("convert", source, new)
    assert (refused.status, "which were frozen" in refused.err) == (2, True)
    report = json.loads(cli("convert", source, new, "--weights-only", "--json").out)
    assert (report["weights"], len(report["left_behind"])) == (6, 4)
    assert not keras.models.load_model(new).compiled


def test_the_other_objects_of_a_checkpoint_are_reported(tmp_path):
    new = tmp_path / "new.keras"
    report = optmigrate.convert(FIXTURES / "tf210/pair", new, build=mlp, objects=["critic"])
    assert len(report.left_behind) == 1 + 6 + 12  # The epoch, and the generator with its slots.
    assert report.left_behind["epoch"] == "no variable takes them"


def test_one_bad_file_does_not_stop_a_folder(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "run").mkdir(parents=True)
    (old / "bad").mkdir()
    (old / "bad/empty.h5").touch()
    (old / "notes.txt").write_text("No model.")
    shutil.copy(copied("tf210/sgd.h5", old), old / "sgd.hdf5")
    copied("tf215/saved_model", old / "run")
    done = cli("convert", old, new)
    assert (done.status, done.err.count("error:"), "empty.h5 is empty" in done.err) == (1, 1, True)
    assert "Converted 3 of 4" in done.out
    written = {path.relative_to(new).as_posix() for path in new.rglob("*")}
    assert written == {"sgd.h5.keras", "sgd.hdf5.keras", "run", "run/saved_model.keras"}


def test_a_managers_folder_converts_whole_into_a_folder(tmp_path):
    seen = []
    report = optmigrate.convert(
        FIXTURES / "tf210/pair",
        tmp_path / "new",
        build=mlp,
        objects=["critic"],
        progress=lambda *amounts: seen.append(amounts),
    )
    assert [one.optimizers[0].iterations for one in report.converted] == [3, 6]
    assert seen == [(0, 2), (1, 2), (2, 2)]


def test_a_long_conversion_shows_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    lines = cli("convert", FIXTURES / "tf210/adam.h5", tmp_path / "new.keras").err.splitlines()
    shares = [int(line.removeprefix("converting: ").rstrip("%")) for line in lines]
    assert shares == sorted(shares)
    assert len(set(shares)) > 10


@pytest.mark.parametrize(("target", "status"), [("auto", 0), ("keras", 1)])
def test_verify_decides_the_exit_status(target, status, tmp_path):
    words = (FIXTURES / "tf210/nadam.h5", tmp_path / "new.keras", "--target", target)
    done = cli("convert", *words, "--verify", "--json")
    assert (done.status, json.loads(done.out)["verify"]["ok"]) == (status, not status)


def test_target_tf_keras_writes_a_checkpoint_once(tmp_path):
    words = ("convert", FIXTURES / "tf115/adam", tmp_path / "ckpt", "--target", "tf-keras")
    assert cli(*words).status == 0
    assert optmigrate.inspect(tmp_path / "ckpt").optimizers[0].family == "tf.keras 2.11+"
    assert "--force" in cli(*words).err


def test_a_name_from_a_file_cannot_drive_the_terminal(tmp_path):
    def rename(config):
        config["optimizer_config"]["class_name"] = "\x1b[2J[bold]Evil"

    source = edited("tf210/adam.h5", tmp_path, training_config=rename)
    for done in (cli("inspect", source), cli("convert", source, tmp_path / "new.keras")):
        assert "\\x1b[2J[bold]Evil" in done.out + done.err
        assert "\x1b" not in done.out + done.err
