import pytest

from optcatalog.eras import RELEASES, Release, era_named
from optcatalog.traits import Trait


@pytest.mark.parametrize(
    ("name", "era", "version"),
    [
        ("keras2.2", "keras2.2", (2, 2, 4)),
        ("keras2.1", "keras2.2", (2, 1, 6)),
        ("keras2.1.2", "keras2.2", (2, 1, 2)),
        ("keras2.9", "tf2.10", (2, 9)),
        ("tf1.12", "keras2.2", (1, 12)),
        ("tf2.4.1", "tf2.10", (2, 4)),
        ("tf2.11", "tf2.15", (2, 11)),
    ],
)
def test_a_release_is_named_like_an_era(name, era, version):
    assert (era_named(name).name, era_named(name).version) == (era, version)


@pytest.mark.parametrize("name", ["tf2.16", "tf1.16", "keras3.0", "keras1.2", "tf2", "2.10"])
def test_a_name_of_no_release_of_keras_2_is_refused(name):
    with pytest.raises(ValueError, match="not an era"):
        era_named(name)


def test_a_spelling_is_read_back_with_the_same_traits():
    for release in RELEASES:
        again = era_named(release.spelling)
        assert (again, again.traits) == (release, release.traits), release.version


def test_each_trait_tells_some_releases_from_others():
    for trait in Trait:
        assert {release.has(trait) for release in RELEASES} == {True, False}, trait


def test_a_file_has_the_traits_of_the_release_that_saved_it():
    masked = Trait.MASKED_STEPS_IN_BATCH_NORM
    versions = ("2.2.4", "2.2.4-tf", "2.11.0", "2.12.0", "3.10.0")
    assert [Release.parse(v).has(masked) for v in versions] == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("initializer", "inputs", "release"),
    [
        ({"dtype": "float32"}, {"sparse": False}, (1, 14)),
        ({"dtype": "float32"}, {"sparse": False, "ragged": False}, (1, 15)),
        ({}, {"sparse": False, "ragged": False}, (2, 1)),
    ],
)
def test_the_config_tells_which_tensorflow_marked_a_file_2_2_4_tf(initializer, inputs, release):
    """These are the keys that those releases write."""
    zeros = {"class_name": "Zeros", "config": initializer}
    layers = [
        {"class_name": "InputLayer", "config": inputs},
        {"class_name": "BatchNormalization", "config": {"beta_initializer": zeros}},
    ]
    config = {"class_name": "Model", "config": {"layers": layers}}
    assert Release.parse("2.2.4-tf", config).era.version == release
    assert Release.parse("2.2.4", config).era.version == (2, 2, 4)
