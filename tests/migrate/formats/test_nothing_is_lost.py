"""A source is never written to, and output appears whole or not at all."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

import optmigrate
from optmigrate import DestinationError
from tests.migrate.support import FIXTURES, copied

ADAM = FIXTURES / "tf210/adam.h5"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("way", ["itself", "symlink", "hard link", "linked folder"])
def test_the_source_survives_force(way, tmp_path):
    source, destination = copied("tf215/legacy.keras", tmp_path), tmp_path / "new.keras"
    if way == "linked folder":
        (tmp_path / "again").symlink_to(tmp_path)
        destination = tmp_path / "again" / source.name
    elif way == "itself":
        destination = source
    else:
        (os.symlink if way == "symlink" else os.link)(source, destination)
    with pytest.raises(DestinationError, match="never written to"):
        optmigrate.convert(source, destination, force=True)
    assert source.read_bytes() == (FIXTURES / "tf215/legacy.keras").read_bytes()


@pytest.mark.parametrize(
    ("source", "destination", "target"),
    [("tf115/adam", "adam/ckpt", "tf-keras"), ("tf215/saved_model", "saved_model/a.keras", "auto")],
)
def test_a_source_of_several_files_survives_force(source, destination, target, tmp_path):
    source = copied(source, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(DestinationError, match="never written to"):
        optmigrate.convert(source, tmp_path / destination, target=target, force=True)
    assert contents(tmp_path) == before


def test_a_folder_converted_into_itself_keeps_every_source(tmp_path):
    copied("tf215/legacy.keras", tmp_path)
    shutil.copy(ADAM, tmp_path)
    before = contents(tmp_path)
    report = optmigrate.convert(tmp_path, tmp_path, force=True)
    assert [one.destination.name for one in report.converted] == ["adam.keras"]
    assert contents(tmp_path).items() > before.items()


def test_an_existing_destination_needs_force_and_a_link_is_not_followed(tmp_path):
    other, new = tmp_path / "other", tmp_path / "new.keras"
    other.write_text("precious")
    new.symlink_to(other)
    with pytest.raises(DestinationError, match="--force"):
        optmigrate.convert(ADAM, new)
    optmigrate.convert(ADAM, new, force=True)
    assert (other.read_text(), zipfile.ZipFile(new).testzip()) == ("precious", None)


@pytest.mark.parametrize("name", ["new.keras", "new.weights.h5"])
def test_a_write_that_runs_out_of_space_leaves_the_old_file(name, tmp_path):
    new = tmp_path / name
    optmigrate.convert(ADAM, new)
    size, limits = new.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    new.write_text("precious")
    for room in (100, size // 2, size - 30):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(DestinationError, match="free space"):
                optmigrate.convert(ADAM, new, force=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(tmp_path) == {new: b"precious"}


def test_ctrl_c_in_mid_write_leaves_nothing(tmp_path):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        optmigrate.convert(ADAM, tmp_path / "new.keras", progress=interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    new = tmp_path / "new.keras"
    new.write_text("precious")
    code = (
        "import os, sys, optmigrate; optmigrate.convert(*sys.argv[1:], force=True, "
        "progress=lambda done, total: done > total / 2 and os.kill(os.getpid(), 9))"
    )
    done = subprocess.run([sys.executable, "-c", code, ADAM, new], capture_output=True)
    assert done.returncode == -signal.SIGKILL
    assert new.read_text() == "precious"
    (partial,) = tmp_path.glob(".optmigrate-*/new.keras")
    assert partial.stat().st_size > 0
