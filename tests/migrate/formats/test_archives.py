"""Zip and tar archives, as they are downloaded."""

import gc
import gzip
import io
import shutil
import tarfile
import tempfile
import zipfile

import keras
import pytest

import optmigrate
from optmigrate import DestinationError, SourceError
from tests.migrate.support import FIXTURES, assert_resumes, said

ADAM = (FIXTURES / "tf210/adam.h5").read_bytes()


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar"])
def test_a_saved_model_in_an_archive(kind, tmp_path):
    source = shutil.make_archive(tmp_path / "export", kind, FIXTURES, "tf215/saved_model")
    found = optmigrate.inspect(source)
    assert found.path == f"{source}/tf215/saved_model"
    assert found.optimizers == optmigrate.inspect(FIXTURES / "tf215/saved_model").optimizers


def test_a_download_with_its_clutter_converts_and_leaves_no_copy(tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    members = {"repo\\m.h5.gz": gzip.compress(ADAM), "__MACOSX/._m.h5": "x", "repo/README": "Hi"}
    optmigrate.convert(zipped(tmp_path / "main.zip", **members), tmp_path / "new.keras")
    assert_resumes(keras.models.load_model(tmp_path / "new.keras"), "tf210/adam")
    gc.collect()
    assert not list(scratch.glob("optmigrate-*"))


def test_an_architecture_in_the_same_archive_is_found(tmp_path):
    names = ("model.json", "weights.h5")
    members = {name: (FIXTURES / "keras224/forms" / name).read_bytes() for name in names}
    report = optmigrate.convert(zipped(tmp_path / "a.zip", **members), tmp_path / "new.keras")
    assert said(report, "from model.json")


def test_a_managers_folder_stands_for_its_latest_checkpoint(tmp_path):
    source = shutil.make_archive(tmp_path / "run", "zip", FIXTURES / "tf210", "pair")
    assert optmigrate.inspect(source).path == f"{source}/pair/ckpt-2"


def test_one_of_several_is_named_by_a_path(tmp_path):
    source = zipped(tmp_path / "a.zip", **{"x/good.h5": ADAM, "x/cut.h5": ADAM[:9000]})
    with pytest.raises(SourceError, match=r"a\.zip/x/cut\.h5, .*a\.zip/x/good\.h5"):
        optmigrate.inspect(source)
    assert optmigrate.inspect(source / "x/good.h5").weights == 6
    with pytest.raises(SourceError, match=r"a\.zip/x/cut\.h5 is damaged"):
        optmigrate.inspect(source / "x/cut.h5")
    with pytest.raises(optmigrate.MissingSourceError, match=r"a\.zip/x/none\.h5 does not exist"):
        optmigrate.inspect(source / "x/none.h5")


def test_the_archive_itself_is_never_written_to(tmp_path):
    source = zipped(tmp_path / "a.keras", **{"m.h5": ADAM})
    with pytest.raises(DestinationError, match="never written to"):
        optmigrate.convert(source, source, force=True)


def test_members_do_not_lead_out(tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with tarfile.open(source := tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("linked.h5")
        link.type, link.linkname = tarfile.SYMTYPE, str(FIXTURES / "tf210/adam.h5")
        archive.addfile(link)
        (above := tarfile.TarInfo("../../../out.h5")).size = len(ADAM)
        archive.addfile(above, io.BytesIO(ADAM))
    with pytest.raises(SourceError, match="holds no model"):
        optmigrate.inspect(source)
    assert not list(tmp_path.rglob("out.h5"))


def test_the_limit_counts_from_the_outermost_file(tmp_path):
    (source := tmp_path / "a.gz").write_bytes(gzip.compress(gzip.compress(bytes(70 << 20), 1)))
    with pytest.raises(SourceError, match="past the limit of 200 times"):
        optmigrate.inspect(source)
    data = ADAM
    for _ in range(5):
        source.write_bytes(data := gzip.compress(data))
    with pytest.raises(SourceError, match="inside each other"):
        optmigrate.inspect(source)


def test_a_download_that_was_cut_short(tmp_path):
    (source := tmp_path / "m.h5.gz").write_bytes(gzip.compress(ADAM)[:-200])
    with pytest.raises(SourceError, match="cut short"):
        optmigrate.inspect(source)


@pytest.mark.parametrize("folder", ["", "run/"])
@pytest.mark.parametrize("kept", [["checkpoint"], ["checkpoint", "ckpt.data-00000-of-00001"]])
def test_a_checkpoint_that_was_packed_without_its_index_is_refused(folder, kept, tmp_path):
    members = {folder + name: (FIXTURES / "tf210/schedule" / name).read_bytes() for name in kept}
    with pytest.raises(SourceError, match=r"index is missing|not in that folder|holds no model"):
        optmigrate.inspect(zipped(tmp_path / "run.zip", **members))
