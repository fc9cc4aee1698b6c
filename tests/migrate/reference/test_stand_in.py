"""Under its corrections, tf-keras gives the numbers that the real old releases gave."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tf_keras.api._v2 import keras

from fixtures.reference import probes
from optcatalog.eras import RELEASES, TF215, era_named
from optcatalog.traits import Part, Trait
from optmigrate._reference.stand_in import gaps
from optmigrate._reference.stand_in.corrections import CORRECTIONS, imitating, renamed_objects

RECORDED = {
    file.stem: json.loads(file.read_text())
    for file in sorted(Path(probes.__file__).parent.glob("*.json"))
}
PROBES = {probe.__name__: probe for probe in probes.MODELS + probes.PROGRAMS}


def is_close(found, recorded):
    found = np.ravel(found).astype("float64")
    return len(found) == len(recorded) and np.allclose(found, recorded, rtol=2e-5, atol=1e-6)


def differs_in(release, name):
    trait = Trait.__members__.get(name.upper())
    return trait is None or trait in gaps.differences(era_named(release))


@pytest.mark.parametrize("trait", Trait, ids=lambda trait: trait.name)
def test_each_trait_is_reproduced_or_reported(trait):
    for era in RELEASES:
        differences = gaps.differences(era)
        corrected = any(trait in one.traits and one.traits <= differences for one in CORRECTIONS)
        refused = trait.part is not Part.MODEL and not gaps.runs_programs_of(era)
        reported = trait in gaps.NOT_REPRODUCED
        assert trait not in differences or corrected or refused or reported, (
            f"For {era.spelling}, add a correction, or a line to NOT_REPRODUCED."
        )


def test_each_corrected_trait_has_a_probe():
    corrected = {trait.name.lower() for one in CORRECTIONS for trait in one.traits}
    tested_below = {"cosine_as_mean", "attention_ignores_masks", "softmax_layer_as_activation"}
    assert corrected - PROBES.keys() == tested_below


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_gives_the_numbers_of_each_release_that_differs_and_not_without_correction(name):
    wanted = {
        r: found[name] for r, found in RECORDED.items() if differs_in(r, name) and name in found
    }
    plain = PROBES[name](keras)
    assert not all(is_close(plain, numbers) for numbers in wanted.values())
    for release, numbers in wanted.items():
        with imitating(era_named(release)):
            found = PROBES[name](keras)
        assert is_close(found, numbers), (release, found, numbers)
    if not differs_in("tf2.15.1", name):
        assert is_close(plain, RECORDED["tf2.15.1"][name])


def test_the_cosine_loss_of_keras_2_0_8_is_the_mean_over_the_last_axis():
    same = tf.constant([[3.0, 4.0]])
    for era, wanted in ((era_named("keras2.0.8"), -0.5), (TF215, -1.0)):
        with imitating(era):
            assert float(renamed_objects()["cosine"](same, same)[0]) == pytest.approx(wanted)


@pytest.mark.parametrize(("release", "wanted"), [("keras2.3", -np.log(1e-7)), ("tf1.15", 60)])
def test_the_softmax_layer_over_steps_gives_logits_only_in_tf_keras(release, wanted):
    with imitating(era_named(release)):
        model = keras.Sequential([keras.layers.Softmax(input_shape=(1, 2))])
        model.compile("sgd", "categorical_crossentropy")
        loss = model.test_on_batch(np.float32([[[30, -30]]]), np.float32([[[0, 1]]]))
    assert loss == pytest.approx(wanted, rel=1e-3)


def test_attention_of_tensorflow_2_9_gives_a_masked_input_what_it_gives_an_unmasked_one():
    keras.utils.set_random_seed(0)
    attend, x = keras.layers.MultiHeadAttention(1, 2), tf.constant(probes.PADDED)
    masked = keras.layers.Masking()(x)
    assert not np.allclose(attend(masked, masked), attend(x, x))
    with imitating(era_named("tf2.9")):
        np.testing.assert_allclose(attend(masked, masked), attend(x, x), 1e-6)
