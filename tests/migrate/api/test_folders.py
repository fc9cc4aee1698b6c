"""Converting a folder: nothing is passed over in silence, and a second run finishes the first."""

import pathlib
import shutil

import keras
import pytest

import optmigrate
from tests.migrate.support import FIXTURES, assert_resumes, cli, copied


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").mkdir()
    copied("tf210/sgd.h5", tmp_path / "old")
    return tmp_path / "old"


def test_links_archives_and_pickles_are_converted_or_named(old, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    copied("keras224/forms/model.pkl", disk)
    copied("tf210/list.pkl", disk)
    (old / "run").symlink_to(disk)
    (disk / "loop").symlink_to(old)
    (old / "gone").symlink_to(tmp_path / "nowhere")
    shutil.make_archive(old / "export", "zip", FIXTURES / "tf215", "saved_model")
    done = cli("convert", old, tmp_path / "new")
    assert (done.status, (tmp_path / "new/run/model.pkl.keras").is_file()) == (0, True)
    assert "Converted 2 of 2 sources (3 more passed over)" in done.out
    for name in ("export.zip", "run/loop", "gone"):
        assert f"Passed over {old / name}: " in done.err


def test_a_subfolder_that_cannot_be_read_is_a_failure(old, tmp_path, monkeypatch):
    def iterdir(path, stock=pathlib.Path.iterdir):  # Permissions do not stop root.
        if path.name == "private":
            raise PermissionError(13, "Permission denied")
        return stock(path)

    (old / "private").mkdir()
    monkeypatch.setattr(pathlib.Path, "iterdir", iterdir)
    done = cli("convert", old, tmp_path / "new")
    assert (done.status, "private cannot be read" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("place", "target"),
    [("new", "auto"), ("old", "auto"), ("old/new", "auto"), ("new", "tf-keras")],
)
def test_a_second_run_does_only_the_rest(place, target, old, tmp_path):
    first = optmigrate.convert(old, tmp_path / place, target=target).converted[0].destination
    written = first.stat().st_mtime_ns
    copied("tf210/adam.h5", old)
    done = cli("convert", old, tmp_path / place, "--target", target)
    assert (done.status, first.stat().st_mtime_ns) == (0, written)
    assert "Converted 2 of 2 sources (1 by an earlier run)" in done.out


@pytest.mark.parametrize("change", ["source", "options", "trained on", "cut short"])
def test_an_output_is_trusted_only_if_it_is_what_the_run_would_write(change, old, tmp_path):
    new = optmigrate.convert(old, tmp_path / "new").converted[0].destination
    if change == "source":
        shutil.copy(FIXTURES / "tf210/adam.h5", old / "sgd.h5")
    elif change == "trained on":
        assert_resumes(model := keras.models.load_model(new), "tf210/sgd")
        model.save(new)
    elif change == "cut short":
        new.write_bytes(new.read_bytes()[:-300])
    before = new.read_bytes()
    report = optmigrate.convert(old, tmp_path / "new", weights_only=change == "options")
    assert "--force" in str(report.failed[old / "sgd.h5"])
    assert new.read_bytes() == before


def test_an_interrupted_run_has_shown_the_notes_of_what_it_finished(old, tmp_path):
    copied("keras224/nadam.h5", old)
    (code := tmp_path / "stops.py").write_text(
        "import optcompat\nfrom tests.migrate.support import mlp\nleft = [mlp]\n"
        "def build():\n    if not left:\n        raise KeyboardInterrupt\n    return left.pop()()\n"
    )
    done = cli("convert", old, tmp_path / "new", "--model", code)
    assert (done.status != 0, "nadam.h5: Derived" in done.err) == (True, True)
