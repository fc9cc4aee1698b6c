"""Nothing in a file makes `verify` run code, open another file or build an outsize model."""

import zipfile

import pytest
import tf_keras

import optmigrate
from optcatalog.eras import Release
from optmigrate._reference.allowed import Checker
from optmigrate._reference.errors import Unavailable
from tests.migrate.support import edited
from tests.migrate.verify.test_verify import FIXTURES, convert, having, verify


def checked(config):
    return Checker(Release.parse("2.15.0"), ()).config(config)


def with_layers(tmp_path, change, **attributes):
    def edit(config):
        change(config["config"]["layers"])

    return edited("tf210/adam.h5", tmp_path, model_config=edit, **attributes)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "model.keras"
    return convert("tf210/adam.h5", path, weights_only=True)


@pytest.mark.parametrize(
    "entry",
    [
        {"class_name": "Lambda", "config": {"name": "f", "function_type": "lambda"}},
        {"class_name": "ClassMethod", "config": {"cls_symbol": "io.gfile.mkdir"}},
        {"class_name": "InstanceMethod", "config": {"attr_name": "numpy"}},
        {"class_name": "FeatureSpace", "config": {}},
        {"class_name": "TFOpLambda", "config": {"function": "io.write_file"}},
        {"class_name": "TFOpLambda", "config": {"function": "nn.fixed_unigram_candidate_sampler"}},
        {"class_name": "TensorFlowOpLayer", "config": {"node_def": {"op": "WriteFile"}}},
        {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
        {"class_name": "Dense", "config": {"activation": "deserialize"}},
        {
            "class_name": "Dense",
            "config": {"activation": {"class_name": "function", "config": "eval"}},
        },
    ],
)
def test_a_config_with_an_unlisted_name_is_not_handed_on(entry):
    with pytest.raises(Unavailable):
        checked({"class_name": "Sequential", "config": {"layers": [entry]}})


def test_module_paths_are_not_handed_on():
    entry = {"class_name": "Dense", "module": "trap", "registered_name": "f", "config": {}}
    assert checked(entry) == {"class_name": "Dense", "config": {}}


def test_a_saved_model_beside_the_files_of_a_keras_folder_is_not_loaded(tmp_path):
    folder, marker = tmp_path / "both", tmp_path / "ran"
    with zipfile.ZipFile(FIXTURES / "tf215/deep.keras") as archive:
        archive.extractall(folder)
    touch = tf_keras.layers.Lambda(
        lambda x, path: (open(path, "w").close(), x)[1],
        arguments={"path": str(marker)},
        input_shape=(2,),
    )
    tf_keras.Sequential([touch]).save(folder, save_traces=False)
    marker.unlink()
    found = verify(folder, convert("tf215/deep.keras", tmp_path / "m.keras"), weights_only=True)
    assert "--allow-code" in having("not checked", found)["predictions"]
    assert not marker.exists()


def widen(layers):
    layers.append({"class_name": "Dense", "config": {"name": "big", "units": 40_000_000}})


def test_the_old_model_is_held_to_the_limit_on_weights(converted, tmp_path):
    with pytest.raises(optmigrate.SourceError, match="asks for at least"):
        verify(with_layers(tmp_path, widen), converted, weights_only=True)


def test_a_file_that_claims_to_be_from_keras_3_is_held_to_it_too(tmp_path):
    with pytest.raises(optmigrate.SourceError, match="asks for at least"):
        convert(with_layers(tmp_path, widen, keras_version="3.5.0"), tmp_path / "model.keras")


@pytest.mark.parametrize(
    "layer",
    [
        {"class_name": "TFSMLayer", "config": {"filepath": "elsewhere"}},
        {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
        {
            "class_name": "Lambda",
            "config": {
                "function": {"class_name": "function", "module": "keras.utils", "config": "absent"}
            },
        },
    ],
)
def test_a_file_that_claims_to_be_from_keras_3_opens_and_runs_nothing(layer, tmp_path):
    source = with_layers(tmp_path, lambda layers: layers.append(layer), keras_version="3.5.0")
    with pytest.raises(optmigrate.UnsafeSourceError, match="--allow-code"):
        convert(source, tmp_path / "model.keras")
