"""Bad input gets exit 2 and one message with the file, the cause and the remedy."""

import pickle
import zipfile

import h5py
import keras
import numpy as np
import pytest

import optmigrate
from tests.migrate import users_code
from tests.migrate.support import FIXTURES, cli, copied, edited, mlp, subclassed

CODE = users_code.__file__
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
ADAM = FIXTURES / "tf210/adam.h5"


def refusal(source, folder, *options):
    out = folder / "out"
    out.mkdir()
    done = cli("convert", source, out / "new.keras", *options)
    lines = [line for line in done.err.splitlines() if line != "Building."]
    assert (done.status, done.out, list(out.iterdir())) == (2, "", [])
    assert len(lines) == 2
    assert lines[0].startswith("error: ")
    return done.err


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (ADAM.read_bytes()[:9000], "cut short"),
        ((FIXTURES / "tf215/deep.keras").read_bytes()[:9000], "cut short"),
        (LFS, "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch"),
        (b"epoch,loss\n", "no format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model(content, text, tmp_path):
    if content is not None:
        (tmp_path / "old.h5").write_bytes(content)
    message = refusal(tmp_path / "old.h5", tmp_path)
    assert text in message
    assert "old.h5" in message
    with pytest.raises(optmigrate.SourceError, match=text):
        optmigrate.inspect(tmp_path / "old.h5")


def test_a_zipped_torch_checkpoint(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    assert "PyTorch" in refusal(tmp_path / "old.pt", tmp_path)


@pytest.mark.parametrize("part", ["variables/variables.index", "keras_metadata.pb"])
def test_a_pointer_inside_a_saved_model(part, tmp_path):
    source = copied("tf215/saved_model", tmp_path)
    (source / part).write_bytes(LFS)
    assert f"{part} is a Git LFS pointer" in refusal(source, tmp_path)


@pytest.mark.parametrize("lost", [[1], [0, 1]])
def test_a_missing_shard_is_named(lost, tmp_path):
    source = copied("tf115/adam", tmp_path)
    for number in lost:
        (source / f"ckpt.data-0000{number}-of-00002").unlink()
    assert "-of-00002" in refusal(source / "ckpt", tmp_path, "--model", CODE)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.write_bytes(data)


def test_a_failed_checksum_in_a_checkpoint(tmp_path):
    source = copied("tf115/train_adam", tmp_path)
    flip(source / "ckpt.data-00000-of-00001", -5)
    assert "checksum" in refusal(source, tmp_path, "--model", CODE)


def test_a_failed_checksum_in_a_zip(tmp_path):
    source = copied("tf215/legacy.keras", tmp_path)
    kernel = optmigrate.load_model(source).get_weights()[0]
    flip(source, source.read_bytes().index(kernel.tobytes()))
    assert "checksum" in refusal(source, tmp_path)


@pytest.mark.parametrize("name", ["model_config", "training_config"])
def test_a_config_that_is_not_json(name, tmp_path):
    assert "is not JSON" in refusal(edited("tf210/adam.h5", tmp_path, **{name: "{oops"}), tmp_path)


def test_a_setting_that_is_no_number(tmp_path):
    def spoil(config):
        config["optimizer_config"]["config"]["beta_1"] = {}

    source = edited("keras224/nadam.h5", tmp_path, training_config=spoil)
    assert "beta_1 is {}" in refusal(source, tmp_path)


@pytest.mark.parametrize(
    ("source", "options", "text"),
    [
        ("tf210/adam.h5", ["--model", f"{CODE}:wider"], "has shape (4, 4)"),
        ("tf210/adam.h5", ["--model", f"{CODE}:broken"], "no data folder"),
        ("tf210/adam.h5", ["--model", f"{CODE}:nothing"], "no function `nothing`"),
        ("tf210/adam.h5", ["--model", "nowhere.py:build"], "nowhere.py does not exist"),
        ("tf210/adam.h5", ["--custom-objects", "no_such_module"], "ModuleNotFoundError"),
        ("tf210/adam.h5", ["--set", "epsilom=1"], "no setting `epsilom`"),
        ("tf210/adam.h5", ["--set", "epsilon=small"], "Give a number"),
        ("tf210/adam.h5", ["--set", "epsilon"], "NAME=VALUE"),
        ("tf210/adam.h5", ["--target", "torch"], "not a target"),
        ("tf210/adam.h5", ["--optimizer", "SGD"], "holds the slots m, v"),
        ("tf210/addons.h5", [], "`Addons>LazyAdam`"),
        ("tf210/deep/ckpt", [], "--model file.py:build"),
        ("tf210/renamed", ["--model", CODE], "could be Adam or Adamax"),
        ("tf210/pair", ["--model", CODE], "--object critic"),
        ("tf210/pair", ["--model", CODE, "--object", "judge"], "`judge`"),
        ("tf210/list.npz", ["--model", f"{CODE}:wider", "--optimizer", "Nadam"], "13 unnamed"),
    ],
)
def test_what_does_not_fit(source, options, text, tmp_path):
    assert text in refusal(FIXTURES / source, tmp_path, *options)


def test_a_model_that_keras_could_not_load_again_is_not_written(tmp_path):
    with pytest.raises(optmigrate.ModelError, match=r"\.weights\.h5"):
        optmigrate.convert(FIXTURES / "tf210/subclassed", tmp_path / "new.keras", build=subclassed)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["new.keras", "new.weights.h5"])
def test_a_keras_3_file_is_recognised(name, tmp_path):
    model = mlp()
    (model.save if name == "new.keras" else model.save_weights)(tmp_path / name)
    assert optmigrate.inspect(tmp_path / name).keras3
    assert "already a Keras 3 file" in refusal(tmp_path / name, tmp_path)


@pytest.mark.parametrize(
    "key", ["model_weights/up/up/kernel:0", "optimizer_weights/Adam/up/kernel/v:0"]
)
def test_nan_converts_with_a_warning(key, tmp_path):
    source = copied("tf210/adam.h5", tmp_path)
    with h5py.File(source, "r+") as file:
        file[key][0, 0] = np.nan
    with pytest.warns(optmigrate.MigrationWarning, match="NaN or Inf in .*up/kernel"):
        optmigrate.convert(source, tmp_path / "new.keras")
    model = keras.models.load_model(tmp_path / "new.keras")
    state = (*model.weights, *model.optimizer.variables)
    assert sum(np.isnan(variable.numpy()).sum() for variable in state) == 1


def test_a_function_that_raises_is_a_usage_error_for_tf_keras_too(tmp_path):
    options = ("--target", "tf-keras", "--model", f"{CODE}:broken")
    done = cli("convert", FIXTURES / "tf115/adam", tmp_path / "ckpt", *options)
    assert (done.status, "no data folder" in done.err) == (2, True)
