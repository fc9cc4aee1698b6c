"""Each behaviour and trait has a script that ends on its record with the shims, and not without.

The script is `shims/<behaviour>.py` or `traits/<trait in lower case>.py`. It gets Keras by `import
keras` or `from keras import ...`, may use tests/surface/problem.py, and leaves numbers, arrays or
strings in `result`. `record.py` stores what the real releases left there. Record a trait on
releases that have it and on releases that lack it. A script may open with:

    # behaviour: fit_inputs      the behaviour that implements this trait. If that is for
                                 TensorFlow only, other backends skip the script.
    # tolerance: 1e-4            in place of 1e-5
    # rewrite: keras2.2.4        after `rewrite` too, it must end on this release's record
    # backend: tensorflow        the script uses TensorFlow's own objects
    # unneeded: why              it passes without the shim, or with the trait flipped

Only `test_with_shims` holds on every release of Keras 3: an older one may not need a shim. With
TURN set to a number, it checks each script on one of its records, and on the next with the next.
"""

import os
from pathlib import Path

import pytest

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import ERAS, era_named
from optcatalog.traits import Part, Trait
from tests.behaviours import record, setups
from tests.surface import checks, forks
from tests.surface.record import header

HERE = Path(__file__).parent
SHIM_SCRIPTS = sorted(HERE.glob("shims/*.py"))
TRAIT_SCRIPTS = sorted(HERE.glob("traits/*.py"))
BEHAVIOURS = {row.name: row for row in rows_of(Behaviour)}


def trait_of(script):
    return Trait[script.stem.upper()] if script in TRAIT_SCRIPTS else None


def setup_for(script):
    trait = trait_of(script)
    return setups.as_run_does if trait and trait.part is Part.FILES else setups.everything


def results(script):
    """Each distinct result under one release that gave it, if possible an era's default one."""
    return {
        max(releases, key=lambda release: era_named(release).spelling in ERAS): result
        for releases, result in record.read(script)
        if result is not None
    }


def in_turn(script):
    releases, turn = list(results(script)), os.environ.get("TURN")
    return [releases[int(turn) % len(releases)]] if turn and releases else releases


def following(script):
    """For each result, the last release of each era whose default release gave another."""
    return {
        release: result
        for releases, result in record.read(script)
        for era, release in {era_named(one): one for one in releases}.items()
        if result is not None
        and release not in results(script)
        and all(era_named(one).spelling != era.name for one in releases)
    }


def case(script, *more):
    name = header(script).get("behaviour") if trait_of(script) else script.stem
    is_tied = "backend" in header(script) or bool(name and BEHAVIOURS[name].tensorflow_only)
    skip = pytest.mark.skipif(
        is_tied and os.environ["KERAS_BACKEND"] != "tensorflow", reason="it needs TensorFlow"
    )
    return pytest.param(script, *more, id="-".join((script.stem, *more)), marks=skip)


def needing(scripts):
    return [case(script) for script in scripts if "unneeded" not in header(script)]


@pytest.fixture(scope="module")
def prepared():
    """One process for each setup, which all scripts share."""
    processes = {}

    def get(*setup):
        if setup not in processes:
            processes[setup] = forks.Prepared(*setup)
        return processes[setup]

    yield get
    for process in processes.values():
        process.close()


def ends_on(result, script, folder, *setup):
    process = forks.Prepared(*setup)
    try:
        outcome = process.python(checks.project(folder, script), "train.py")
        checks.assert_ends_on(result, outcome, script)
    except AssertionError:
        return False
    finally:
        process.close()
    return True


@pytest.mark.parametrize(
    ("script", "release"),
    [case(one, release) for one in SHIM_SCRIPTS + TRAIT_SCRIPTS for release in in_turn(one)],
)
def test_with_shims(script, release, prepared, tmp_path):
    process = prepared(setup_for(script), era_named(release).spelling)
    outcome = process.python(checks.project(tmp_path, script), "train.py")
    checks.assert_ends_on(results(script)[release], outcome, script)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "release"),
    [case(one, release) for one in TRAIT_SCRIPTS for release in following(one)],
)
def test_when_an_era_follows_an_earlier_release(script, release, prepared, tmp_path):
    process = prepared(setup_for(script), era_named(release).spelling)
    outcome = process.python(checks.project(tmp_path, script), "train.py")
    checks.assert_ends_on(following(script)[release], outcome, script)


@pytest.mark.slow
@pytest.mark.parametrize("script", needing(SHIM_SCRIPTS))
def test_fails_without_its_behaviour(script, tmp_path):
    """Keras 3 may agree with some releases, but not with all."""
    assert not all(
        ends_on(result, script, tmp_path / release, setups.all_but, release, script.stem)
        for release, result in results(script).items()
    )


@pytest.mark.slow
@pytest.mark.parametrize("script", needing(TRAIT_SCRIPTS))
def test_fails_with_its_trait_flipped(script, tmp_path):
    trait = trait_of(script)
    assert not all(
        ends_on(result, script, tmp_path / one, setups.flipped, setup_for(script), one, trait.name)
        for releases, result in record.read(script)
        for one in releases
        if result is not None and era_named(one).has(trait)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", [case(one) for one in SHIM_SCRIPTS + TRAIT_SCRIPTS if "rewrite" in header(one)]
)
def test_after_rewrite(script, tmp_path):
    release = header(script)["rewrite"]
    (result,) = [result for releases, result in record.read(script) if release in releases]
    checks.assert_rewritten_ends_on(result, release, script, tmp_path)


@pytest.mark.parametrize("script", TRAIT_SCRIPTS, ids=lambda script: script.stem)
def test_the_range_of_a_trait_fits_the_real_releases(script):
    trait, sides = trait_of(script), set()
    for releases, _ in record.read(script):
        having = [release for release in releases if era_named(release).has(trait)]
        assert having in ([], releases), f"{releases} agree, but only {having} have the trait."
        sides.add(bool(having))
    assert sides == {True, False}, "Record it on a release with the trait, and on one without."


def test_each_script_has_a_recorded_result():
    assert [script.name for script in SHIM_SCRIPTS + TRAIT_SCRIPTS if not results(script)] == []


def test_each_behaviour_and_trait_has_a_script():
    assert {script.stem for script in SHIM_SCRIPTS} == BEHAVIOURS.keys()
    assert {trait_of(script) for script in TRAIT_SCRIPTS} == set(Trait)
