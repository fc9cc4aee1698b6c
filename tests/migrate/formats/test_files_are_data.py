"""Reading a file runs nothing in it, opens nothing outside it, and takes bounded memory."""

import json
import pickle
import sys
import tracemalloc
import zipfile

import h5py
import keras
import numpy as np
import pytest

import optmigrate
from optmigrate import ModelError, OptmigrateError, SourceError, UnsafeSourceError
from tests.migrate.support import FIXTURES, copied, edited

KERNEL = "model_weights/up/up/kernel:0"


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["old.pkl", "old.npy", "old.npz"])
def test_a_pickle_runs_no_code(name, tmp_path):
    content, path = [np.zeros(2), Touches(tmp_path / "ran")], tmp_path / name
    if name == "old.pkl":
        path.write_bytes(pickle.dumps(content))
    else:
        (np.save if name == "old.npy" else np.savez)(path, np.array(content, object))
    with pytest.raises(UnsafeSourceError, match="open"):
        optmigrate.inspect(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["new.h5", "new.keras"])
def test_a_lambda_that_keras_3_saved_runs_only_when_asked(name, tmp_path):
    double = keras.layers.Lambda(lambda x: 2 * x, output_shape=(1,))
    keras.Sequential([keras.Input((1,)), double]).save(tmp_path / name)
    with pytest.raises(UnsafeSourceError, match="allow_code"):
        optmigrate.load_model(tmp_path / name)
    assert optmigrate.load_model(tmp_path / name, allow_code=True)(np.ones((1, 1))) == 2


@pytest.mark.parametrize("version", ["2.10.0", "3.3.0"])
@pytest.mark.parametrize("place", ["layer", "optimizer", "schedule"])
def test_a_config_cannot_name_a_module_to_import(place, version, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    thing = {"module": "planted", "class_name": "Thing", "registered_name": "Thing", "config": {}}
    changes = {
        "layer": {"model_config": lambda c: c["config"]["layers"].append(thing)},
        "optimizer": {"training_config": lambda c: c.update(optimizer_config=thing)},
        "schedule": {
            "training_config": lambda c: c["optimizer_config"]["config"].update(learning_rate=thing)
        },
    }
    with pytest.raises(ModelError, match="Thing"):
        source = edited("tf210/adam.h5", tmp_path, keras_version=version, **changes[place])
        optmigrate.load_model(source)
    assert "planted" not in sys.modules


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_hdf5_does_not_lead_to_other_files(kind, tmp_path):
    source, other = copied("tf210/adam.h5", tmp_path), str(copied("tf210/sgd.h5", tmp_path))
    with h5py.File(source, "r+") as file:
        del file[KERNEL]
        if kind == "link":
            file[KERNEL] = h5py.ExternalLink(other, KERNEL)
        elif kind == "storage":
            file.create_dataset(KERNEL, (4, 4), "f4", external=[(other, 0, 64)])
        else:
            layout = h5py.VirtualLayout((4, 4), "f4")
            layout[:] = h5py.VirtualSource(other, KERNEL, (4, 4))
            file.create_virtual_dataset(KERNEL, layout)
    with pytest.raises(UnsafeSourceError, match="another file"):
        optmigrate.load_model(source)


def test_a_state_file_does_not_lead_out_of_its_folder(tmp_path):
    copied("tf115/adam", tmp_path)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/checkpoint").write_text('model_checkpoint_path: "../adam/ckpt"')
    with pytest.raises(SourceError, match="not in that folder"):
        optmigrate.inspect(tmp_path / "run")


def test_a_zip_members_name_does_not_lead_out_of_the_destination(tmp_path):
    source, out = copied("tf215/legacy.keras", tmp_path), tmp_path / "a/b"
    out.mkdir(parents=True)
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("assets/../../../vocabulary.txt", "out")
    optmigrate.convert(source, out / "new.keras")
    assert {p.name for p in tmp_path.rglob("*") if p.is_file()} == {"legacy.keras", "new.keras"}


def test_compressed_files_are_read(tmp_path):
    source = copied("tf210/adam.h5", tmp_path)
    with h5py.File(source, "r+") as file:
        kernel = file.pop(KERNEL)[()]
        file.create_dataset(KERNEL, data=kernel.astype(">f4"), compression="gzip")
    np.testing.assert_array_equal(optmigrate.load_model(source).get_weights()[0], kernel)
    with (
        zipfile.ZipFile(FIXTURES / "tf215/deep.keras") as old,
        zipfile.ZipFile(tmp_path / "zipped.keras", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert int(optmigrate.load_model(tmp_path / "zipped.keras").optimizer.iterations) == 6


def huge_dataset(folder):
    source = copied("tf210/adam.h5", folder)
    with h5py.File(source, "r+") as file:
        del file[KERNEL]
        file.create_dataset(KERNEL, (1 << 20, 1 << 20), "f4", chunks=True)
    return source


def huge_array_header(folder):
    with (folder / "old.npy").open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 40,)}
        np.lib.format.write_array_header_1_0(stream, header)
    return folder / "old.npy"


def zip_of_zeros(folder):
    source = folder / "old.keras"
    with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.weights.h5", bytes(100 << 20))
    return source


def huge_layer(folder):
    def widen(config):
        config["config"]["layers"][1]["config"]["units"] = 10**11

    return edited("tf210/adam.h5", folder, model_config=widen)


def nested(depth):
    text = json.dumps({"config": "here"}).replace('"here"', "[" * depth + "]" * depth)
    return lambda folder: edited("tf210/adam.h5", folder, model_config=text)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (huge_dataset, "past the limit"),
        (huge_array_header, "larger than the space"),
        (zip_of_zeros, "past the limit"),
        (huge_layer, "asks for at least"),
        (nested(300), "100 levels"),
        (nested(100_000), "100 levels"),
    ],
)
def test_a_file_past_a_limit_is_refused_before_memory_is_taken(make, text, tmp_path):
    source, load_model = make(tmp_path), optmigrate.load_model
    tracemalloc.start()
    try:
        with pytest.raises(OptmigrateError, match=text):
            load_model(source)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
