"""A model's JSON or YAML beside a file of weights."""

import json
import pickle
import shutil

import keras
import numpy as np
import pytest

import optmigrate
from fixtures.scripts import zoo
from optmigrate import SourceError, UnsafeSourceError
from tests.migrate.support import FIXTURES, cli, copied, said

FORMS = FIXTURES / "keras224/forms"
TEXT = (FORMS / "model.json").read_text()
YAML = (FORMS / "model.yaml").read_text()


def assert_is_the_saved_model(model):
    """The same process pickled the whole model when it wrote the JSON and the weights."""
    x, pickled = zoo.batch(99)[0], pickle.loads((FORMS / "by_hand.pkl").read_bytes())
    up, up_bias, down, down_bias, head, head_bias = pickled["weights"]
    want = np.tanh(np.tanh(x @ up + up_bias) @ down + down_bias) @ head + head_bias
    np.testing.assert_allclose(model(x), want, atol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        json.dumps(TEXT).encode(),
        json.dumps(json.loads(TEXT), indent=4).replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        json.dumps(json.loads(TEXT)["config"]).encode(),
        json.dumps({"modelTopology": {"model_config": json.loads(TEXT)}}).encode(),
        YAML.encode(),
    ],
    ids=["plain", "dumped twice", "Windows", "PowerShell", "get_config", "TensorFlow.js", "YAML"],
)
def test_an_architecture_as_people_wrote_it(content, tmp_path):
    (file := tmp_path / "net.txt").write_bytes(content)
    assert_is_the_saved_model(optmigrate.load_model(FORMS / "weights.h5", architecture=file))


def test_the_commands_take_it_with_model(tmp_path):
    words = (FORMS / "weights.h5", tmp_path / "new.keras", "--model", FORMS / "model.yaml")
    done = cli("convert", *words, "--verify")
    assert (done.status, "No difference" in done.out) == (0, True)
    assert_is_the_saved_model(keras.models.load_model(tmp_path / "new.keras"))


def test_the_one_that_fits_is_found(tmp_path):
    source = copied("keras224/forms/weights.h5", tmp_path)
    (tmp_path / "history.json").write_text('{"loss": [1.0]}')
    (tmp_path / "a_wider_one.json").write_text(TEXT.replace('"units": 4', '"units": 5'))
    with pytest.raises(SourceError, match=r"do not fit: a_wider_one\.json"):
        optmigrate.convert(source, tmp_path / "new.keras")
    (tmp_path / "model.json").write_text(TEXT)
    (tmp_path / "model.yaml").write_text(YAML)
    assert said(optmigrate.convert(source, tmp_path / "new.keras"), "from model.json")
    assert_is_the_saved_model(keras.models.load_model(tmp_path / "new.keras"))


def test_of_two_that_fit_only_the_files_name_decides(tmp_path):
    source = copied("keras224/forms/weights.h5", tmp_path)
    (tmp_path / "relu.json").write_text(TEXT.replace("tanh", "relu"))
    (tmp_path / "tanh.json").write_text(TEXT)
    with pytest.raises(SourceError, match=r"may fit: relu\.json, tanh\.json"):
        optmigrate.convert(source, tmp_path / "new.keras")
    optmigrate.convert(shutil.move(source, tmp_path / "tanh.h5"), tmp_path / "new.keras")
    assert_is_the_saved_model(keras.models.load_model(tmp_path / "new.keras"))


def test_layers_pair_in_order_as_in_load_weights_whatever_their_names(tmp_path):
    swapped = TEXT.replace('"up"', '"x"').replace('"down"', '"up"').replace('"x"', '"down"')
    (file := tmp_path / "model.json").write_text(swapped)
    assert_is_the_saved_model(optmigrate.load_model(FORMS / "weights.h5", architecture=file))


def test_a_list_from_get_weights_takes_an_architecture(tmp_path):
    np.savez(tmp_path / "w.npz", *pickle.loads((FORMS / "by_hand.pkl").read_bytes())["weights"])
    model = optmigrate.load_model(tmp_path / "w.npz", architecture=FORMS / "model.json")
    assert_is_the_saved_model(model)


def test_a_checkpoint_takes_an_architecture():
    model = optmigrate.load_model(
        FIXTURES / "tf210/forms/backup", architecture=FORMS / "model.json"
    )
    assert int(model.optimizer.iterations) == zoo.SAVED_AT


def test_an_architecture_alone_is_not_converted_with_random_weights(tmp_path):
    assert optmigrate.inspect(FORMS / "model.yaml").architecture == "Sequential"
    with pytest.raises(SourceError, match="holds no weights"):
        optmigrate.convert(FORMS / "model.json", tmp_path / "new.keras")


def test_yaml_runs_nothing_and_cannot_expand_without_end(tmp_path):
    file, ran = tmp_path / "model.yaml", tmp_path / "ran"
    file.write_text(f"class_name: !!python/object/apply:os.mkdir ['{ran}']")
    with pytest.raises(UnsafeSourceError, match=r"os\.mkdir"):
        optmigrate.inspect(file)
    assert not ran.exists()
    levels = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60))
    file.write_text("\n".join(["class_name: &a0 x", *levels]))
    with pytest.raises(SourceError, match="past the limit"):
        optmigrate.inspect(file)
