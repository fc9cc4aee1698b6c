"""The quick listing of an HDF5 file is the HDF5 library's, or none."""

import io
import json

import h5py
import numpy as np
import pytest

from optmigrate._formats.parsing import hdf5, hdf5_classic
from tests.migrate.support import FIXTURES


def quick(data):
    return json.loads(json.dumps(hdf5_classic.listing(io.BytesIO(data), 0, len(data))))


def by_the_library(path):
    return hdf5.Extent(path, path, 0, path.stat().st_size).ask()[0]


def test_every_release_wrote_the_classic_form():
    files = [path for path in sorted(FIXTURES.glob("*/*.h5")) if "adam" in path.name]
    assert len({path.parent for path in files}) >= 7
    for path in (*files, FIXTURES / "tf215/deep.weights.h5"):
        found, want = quick(path.read_bytes()), by_the_library(path)
        assert found == want
        assert list(found["datasets"]) == list(want["datasets"])


def test_a_group_whose_tree_has_several_levels(tmp_path):
    with h5py.File(path := tmp_path / "wide.h5", "w") as file:
        names = [f"a{number}" for number in range(700)]
        file.update({name: np.zeros(len(name) % 3, "f2") for name in names})
        file.attrs.update(names=names, fixed=np.array([b"a", b"bcd"]), none=[], one="é" * 9000)
    assert quick(path.read_bytes()) == by_the_library(path)


@pytest.mark.parametrize(
    "unusual",
    [
        lambda file: file.create_dataset("a", data=[1.0], compression="gzip"),
        lambda file: file.create_dataset("a", data=[1.0], dtype=">f4"),
        lambda file: file.create_dataset("a", (1,), "f4", external=[("other", 0, 4)]),
        lambda file: file.update(a=h5py.SoftLink("/")),
        lambda file: file.update(a=h5py.ExternalLink("other.h5", "/")),
        lambda file: file.update(a=file),
        lambda file: file.attrs.update(a=1),
    ],
)
def test_anything_else_is_left_to_the_library(unusual):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        unusual(file)
    assert quick(buffer.getvalue()) is None


def test_no_changed_byte_makes_it_raise():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["a/b"], file.attrs["names"] = [1.0], ["a"]
    data, outcomes = buffer.getvalue(), set()
    for place in [place for place, byte in enumerate(data) if byte]:
        for byte in (b"\x00", b"\x60", b"\xff"):
            outcomes.add(quick(data[:place] + byte + data[place + 1 :]) is None)
    assert outcomes == {True, False}
