"""Models that the old releases pickled, read as data."""

import io
import os
import pickle
import tarfile

import numpy as np
import pytest

import optmigrate
from optmigrate import MigrationWarning, SourceError
from tests.migrate.support import FIXTURES, assert_resumes, cli, gap


@pytest.mark.parametrize("release", ["keras224", "tf210", "tf215"])
def test_a_model_among_other_objects_in_a_joblib_file_resumes(release):
    with pytest.warns(
        MigrationWarning, match="`scaler`, `labels`, `threshold` .with StandardScaler"
    ):
        model = optmigrate.load_model(FIXTURES / release / "forms/bundle.joblib")
    assert_resumes(model, f"{release}/forms/mlp")


def test_a_pickle_of_protocol_0_resumes():
    assert_resumes(
        optmigrate.load_model(FIXTURES / "keras224/forms/model.pkl"), "keras224/forms/mlp"
    )


@pytest.mark.parametrize("release", ["keras224", "tf210", "tf215"])
def test_a_config_with_get_weights_pairs_a_nested_model_as_that_release_did(release):
    model = optmigrate.load_model(FIXTURES / release / "forms/deep.pkl")
    assert gap(model, f"{release}/forms/deep", ids=True) < 1e-6


def test_inspect_says_what_the_model_lay_in():
    source = FIXTURES / "tf210/forms/bundle.joblib"
    out = cli("inspect", source).out
    assert out.startswith(f"{source}\n")
    assert "saved-model in tar in pickle in zlib" in out


def test_a_pickled_model_is_verified(tmp_path):
    source = FIXTURES / "keras224/forms/by_hand.pkl"
    assert cli("convert", source, tmp_path / "new.keras", "--verify").status == 0


def test_one_of_several_models_is_named_by_a_path(tmp_path):
    files = {name: (FIXTURES / f"tf210/{name}.h5").read_bytes() for name in ("adam", "sgd")}
    (source := tmp_path / "both.pkl").write_bytes(pickle.dumps(files))
    with pytest.raises(SourceError, match=r"both\.pkl/adam, .*both\.pkl/sgd"):
        optmigrate.inspect(source)
    found = optmigrate.inspect(source / "sgd")
    assert (found.path, found.optimizers[0].class_name) == (str(source / "sgd"), "SGD")
    assert "also holds `adam`" in found.notes[0]


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_what_lies_beside_a_model_is_named_and_not_run(tmp_path):
    content = [(FIXTURES / "tf210/adam.h5").read_bytes(), MakesAFolder(tmp_path / "ran")]
    (source := tmp_path / "old.pkl").write_bytes(pickle.dumps(content))
    assert "mkdir" in optmigrate.inspect(source).notes[0]
    assert not (tmp_path / "ran").exists()


def test_shared_parts_do_not_make_reading_endless(tmp_path):
    doubled = b"".join(b"2" + pickle.TUPLE2 for _ in range(80))
    (source := tmp_path / "old.pkl").write_bytes(b"\x80\x02})" + doubled + b"Ns.")
    with pytest.raises(SourceError, match="0 lists"):
        optmigrate.inspect(source)


def test_a_declared_size_takes_no_memory(tmp_path):
    huge = pickle.BYTEARRAY8 + np.int64(1 << 50).tobytes()
    (source := tmp_path / "old.pkl").write_bytes(b"\x80\x05" + huge + b".")
    with pytest.raises(SourceError, match="EOFError"):
        optmigrate.inspect(source)


def test_a_pickle_from_windows_that_lost_its_weights_says_so(tmp_path):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.add(FIXTURES / "tf215/saved_model/saved_model.pb", "saved_model.pb")
    (source := tmp_path / "old.pkl").write_bytes(pickle.dumps(buffer.getvalue()))
    with pytest.raises(SourceError, match="without its weights"):
        optmigrate.inspect(source)


def test_a_model_that_dill_pickled_as_live_objects_is_refused_by_name(tmp_path):
    made_by_a_call = b"cdill._dill\n_create_type\n)R)\x81"
    model = b"ctensorflow.python.keras.engine.sequential\nSequential\n)\x81"
    (source := tmp_path / "old.pkl").write_bytes(b"\x80\x03" + model + made_by_a_call + b"b.")
    with pytest.raises(SourceError, match="Sequential` as live Python objects"):
        optmigrate.inspect(source)
    source.write_bytes(b"\x80\x03" + model)
    with pytest.raises(SourceError, match="failed halfway"):
        optmigrate.inspect(source)
