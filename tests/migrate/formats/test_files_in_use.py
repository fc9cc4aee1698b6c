"""Sources as they really lie about: being written, under odd names, or in buckets."""

import os
import shutil
import signal
import traceback
import uuid

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

import optmigrate
from fixtures.scripts import zoo
from optmigrate import DestinationError, SourceError
from optmigrate._cli import progress
from optmigrate._formats.listing import list_folder
from tests.migrate.support import FIXTURES, assert_resumes, cli, copied, edited, mlp, said


@pytest.mark.parametrize("way", [shutil.copyfile, os.replace])
def test_a_source_that_changes_while_it_is_read_is_refused(way, tmp_path):
    source, later = copied("tf210/adam.h5", tmp_path), tmp_path / "later"
    with h5py.File(shutil.copy(source, later), "r+") as file:
        file["model_weights/head/head/kernel:0"][0, 0] += 1
    swaps = [lambda: way(later, source)]

    def halfway(done, total):
        if done > total / 2 and swaps:
            swaps.pop()()

    with pytest.raises(SourceError, match="changed while it was being read"):
        optmigrate.convert(source, tmp_path / "new.keras", progress=halfway)
    assert not (tmp_path / "new.keras").exists()


def test_a_checkpoint_that_is_saved_again_meanwhile_is_refused(tmp_path):
    source = copied("tf210/pair", tmp_path)

    def build():
        for ending in ("index", "data-00000-of-00001"):
            shutil.copyfile(source / f"ckpt-1.{ending}", source / f"ckpt-2.{ending}")
        return mlp()

    with pytest.raises(SourceError, match="changed while it was being read"):
        optmigrate.convert(source, tmp_path / "new.keras", build=build, objects="critic")


@pytest.mark.parametrize("name", ["units=[64,32]?*", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_any_name_of_a_folder_will_do(name, tmp_path):
    (folder := tmp_path / name).mkdir()
    source = copied("tf115/adam", folder)
    assert cli("convert", source, folder / "new", "--target", "tf-keras").status == 0
    assert optmigrate.inspect(folder / "new").optimizers[0].iterations == 6
    assert cli("convert", copied("tf215/saved_model", folder), folder / "a.keras").status == 0
    assert cli("convert", copied("tf210/adam.h5", folder), folder / "b.keras").status == 0


@pytest.mark.parametrize(
    "state",
    [
        b'model_checkpoint_path: "C:\\\\Users\\\\Ren\\351\\\\ckpt-1"\r\n',
        b'model_checkpoint_path: "C:\\Users\\Ren\xe9\\new\\ckpt-1"\r\n',
        b'\xef\xbb\xbfmodel_checkpoint_path: "./runs\\\\ckpt-1"\r\n',
    ],
    ids=["code page", "by hand", "Notepad"],
)
def test_a_state_file_from_windows(state, tmp_path):
    (copied("tf210/pair", tmp_path) / "checkpoint").write_bytes(state)
    assert optmigrate.inspect(tmp_path / "pair").path.name == "ckpt-1"


def test_a_newline_in_a_name_starts_no_line(tmp_path):
    def rename(config):
        config["optimizer_config"]["class_name"] = "Evil\n::error::planted"

    (folder := tmp_path / "in").mkdir()
    edited("tf210/adam.h5", folder, training_config=rename)
    copied("tf210/sgd.h5", folder).rename(folder / "a\n::error::planted.h5")
    for done in (cli("convert", folder, tmp_path / "out"), cli("inspect", folder / "adam.h5")):
        assert "\\n::error::planted" in done.out
        assert "\n::error" not in done.out + done.err
    with pytest.raises(optmigrate.ModelError) as caught:
        optmigrate.load_model(folder / "adam.h5")
    assert "\n" not in str(caught.value) + str(optmigrate.MigrationWarning("a\nb"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_stop_leaves_nothing(number, tmp_path, monkeypatch):
    monkeypatch.setattr(progress._Lines, "__call__", lambda *_: signal.raise_signal(number))
    before = signal.signal(number, signal.SIG_DFL)  # `nohup` leaves SIGHUP ignored.
    try:
        assert cli("convert", FIXTURES / "tf210/adam.h5", tmp_path / "new.keras").status != 0
    finally:
        signal.signal(number, before)
    assert not list(tmp_path.iterdir())


def test_a_backup_folder_resumes_and_tells_its_epoch(tmp_path):
    source, new = FIXTURES / "tf210/forms/backup", tmp_path / "new.keras"
    report = optmigrate.convert(source, new, build=mlp)
    assert said(report, "fit(initial_epoch=6)")
    assert not said(report, "Left behind")
    assert_resumes(keras.models.load_model(new), "tf210/forms/backup")


def test_bfloat16_weights_and_slots_arrive(tmp_path):
    optmigrate.convert(
        FIXTURES / "tf210/forms/bfloat16.h5", tmp_path / "new.keras", target="compat"
    )
    model = keras.models.load_model(tmp_path / "new.keras")
    slots = [model.optimizer.get_slot(w, name) for name in "mv" for w in model.weights]
    expected = np.load(FIXTURES / "tf210/forms/bfloat16.expected.npz").values()
    for variable, want in zip([*model.weights, *slots], expected, strict=True):
        np.testing.assert_array_equal(variable.numpy().astype("float32"), want)


@pytest.fixture
def bucket():
    tf.io.gfile.makedirs(url := f"ram://{uuid.uuid4().hex}")
    yield url
    tf.io.gfile.rmtree(url)


def uploaded(source, bucket):
    source = FIXTURES / source
    for path in (source, *sorted(source.rglob("*"))):
        url = f"{bucket}/{path.relative_to(source.parent)}"
        tf.io.gfile.makedirs(url) if path.is_dir() else tf.io.gfile.copy(path, url)
    return f"{bucket}/{source.name}"


def test_from_a_bucket_to_a_bucket(bucket):
    source, new = uploaded("tf215/saved_model", bucket), f"{bucket}/new.keras"
    done = cli("convert", source, new, "--verify")
    assert (done.status, done.out.splitlines()[0]) == (0, f"{source} -> {new}")
    assert sorted(tf.io.gfile.listdir(bucket)) == ["new.keras", "saved_model"]
    assert_resumes(optmigrate.load_model(new), "tf215/saved_model")
    assert "already exists" in cli("convert", source, new).err
    assert "inside a source" in cli("convert", source, f"{source}/a.keras").err


def test_a_checkpoint_in_a_bucket(bucket):
    source = uploaded("tf210/pair", bucket)
    assert optmigrate.inspect(source).path == f"{source}/ckpt-2"
    optmigrate.convert(f"{source}/ckpt-1", f"{bucket}/new", target="tf-keras")
    assert optmigrate.inspect(f"{bucket}/new").optimizers[0].iterations == 3
    with pytest.raises(DestinationError, match="never written to"):
        optmigrate.convert(source, f"{source}/ckpt-2", target="tf-keras", force=True)


def test_a_folder_in_a_bucket_converts_once(bucket):
    tf.io.gfile.makedirs(old := f"{bucket}/old")
    for name in ("tf210/sgd.h5", "keras224/forms/weights.h5", "keras224/forms/model.json"):
        uploaded(name, old)
    assert len(optmigrate.convert(old, f"{bucket}/new").converted) == 2
    assert optmigrate.convert(old, f"{bucket}/new").up_to_date == {
        f"{old}/{name}.h5": f"{bucket}/new/{name}.keras" for name in ("sgd", "weights")
    }


def test_errors_name_the_url(bucket):
    with tf.io.gfile.GFile(f"{bucket}/cut.h5", "wb") as file:
        file.write((FIXTURES / "tf210/adam.h5").read_bytes()[:9000])
    assert f"{bucket}/cut.h5 is damaged" in cli("inspect", f"{bucket}/cut.h5").err
    assert f"{bucket}/none.h5 does not exist" in cli("inspect", f"{bucket}/none.h5").err
    for words in (
        ["nosuch://a/m.h5", "m.keras"],
        [FIXTURES / "tf210/adam.h5", "nosuch://a/m.keras"],
    ):
        done = cli("convert", *words)
        assert (done.status, "'nosuch' not implemented" in done.err) == (2, True)


def test_a_file_url_is_that_file(tmp_path):
    (folder := tmp_path / "two words").mkdir()
    source = copied("tf215/legacy.keras", folder)
    optmigrate.convert(f"file://{source}", (folder / "new.keras").as_uri())
    assert (folder / "new.keras").is_file()
    with pytest.raises(DestinationError, match="never written to"):
        optmigrate.convert(source, source.as_uri(), force=True)


@pytest.mark.filterwarnings("ignore:Skipping variable loading")  # Keras's, before the first step.
@pytest.mark.parametrize("name", ["m.h5", "m.keras", "folder"])
def test_keras_2s_savers_write_to_a_bucket(name, bucket):
    (model := mlp()).compile("adam", "mse")
    optmigrate.save_model(model, f"{bucket}/run/{name}")
    optmigrate.save_weights(model, weights := f"{bucket}/weights/{name}")
    optmigrate.restore(weights, fresh := zoo.mlp(keras))
    for loaded in (optmigrate.load_model(f"{bucket}/run/{name}"), fresh):
        np.testing.assert_equal(loaded.get_weights(), model.get_weights())


def test_a_prefix_that_ends_in_a_slash(tmp_path):
    optmigrate.save_weights(model := mlp(), f"{tmp_path}/run/")
    optmigrate.restore(f"{tmp_path}/run/", fresh := zoo.mlp(keras))
    assert list_folder(tmp_path).sources == [tmp_path / "run"]
    np.testing.assert_equal(fresh.get_weights(), model.get_weights())


def test_an_unbuilt_sequential_finds_its_place_in_a_checkpoint():
    layers = [keras.layers.Dense(4, "tanh"), keras.layers.Dense(4, "tanh"), keras.layers.Dense(1)]
    optmigrate.restore(FIXTURES / "tf210/forms/backup", late := keras.Sequential(layers))
    optmigrate.restore(FIXTURES / "tf210/forms/backup", built := mlp())
    x = zoo.batch(0)[0]
    np.testing.assert_array_equal(late(x), built(x))


@pytest.mark.parametrize("url", ["file://adam.h5", "file://folder/adam.h5", "file://"])
def test_a_file_url_without_an_absolute_path_is_refused(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = copied("tf210/adam.h5", tmp_path)
    for words in (("inspect", url), ("convert", source, url)):
        done = cli(*words)
        assert (done.status, "file:///data/model.h5" in done.err) == (2, True)
    assert cli("inspect", f"file://localhost{source}").status == 0


@pytest.mark.parametrize("more", [(), ("--json",)])
def test_no_output_shows_the_password_or_the_query_of_a_url(bucket, more, tmp_path):
    source = f"{bucket}/adam.h5?token=SECRET"
    tf.io.gfile.copy(FIXTURES / "tf210/adam.h5", source)
    missing = bucket.replace("://", "://user:SECRET@") + "/none.h5?a=b/SECRET&c=SECRET"
    for words in [
        ("inspect", source),
        ("convert", source, tmp_path / "new.keras"),
        ("convert", source, f"{bucket}/new.h5?key=SECRET", "--target", "tf-keras"),
        ("inspect", missing),
    ]:
        done = cli(*words, *more)
        assert "?..." in done.out + done.err
        assert "SECRET" not in done.out + done.err
    with pytest.raises(SourceError) as raised:
        optmigrate.load_model(missing)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))
