"""The converter honours or reports each trait of a model, and computes what `run` computes."""

import json
from dataclasses import replace

import keras
import numpy as np
import pytest

import optcompat
import optmigrate
from optcatalog.eras import RELEASES, Release
from optcatalog.traits import Part, Trait
from optcompat.legacy import layers as legacy
from optmigrate._models import build_model, compile_arguments
from tests.migrate.models.old_models import MASK_ENDS_AT_LAST_OUTPUT

pytestmark = MASK_ENDS_AT_LAST_OUTPUT

STEPS = np.sin(np.arange(24, dtype="float32") * 1.7).reshape(3, 4, 2)
STEPS[0, :2] = STEPS[1, 3:] = 0
LABELS = np.float32(np.cos(np.arange(12)).reshape(3, 4, 1) > [0, -0.5])
RELEASE_OF = {"keras2.2": "2.2.4", "keras2.3": "2.3.1", "tf1.15": "2.2.4-tf", "tf2.9": "2.9.0"}


def layer(class_name, **config):
    return {"class_name": class_name, "config": {"name": class_name.lower(), **config}}


def chain(*layers, shape=(4, 2), states=False):
    """A Functional model. Attention and, with `states`, a recurrent layer get a second tensor."""
    start = layer("InputLayer", batch_input_shape=[None, *shape])
    entries, before = [{**start, "name": "inputlayer", "inbound_nodes": []}], "inputlayer"
    for one in layers:
        name = one["config"]["name"]
        extra = {"value": [before, 0, 0]} if name == "multiheadattention" else {}
        nodes = [[before, 0, 0, extra]]
        if states and name == "gru":
            pool = {**layer("GlobalMaxPooling1D"), "name": "globalmaxpooling1d"}
            entries.append({**pool, "inbound_nodes": [[["inputlayer", 0, 0, {}]]]})
            nodes.append([pool["name"], 0, 0, {}])
        entries.append({**one, "name": name, "inbound_nodes": [nodes]})
        before = name
    ends = {"input_layers": [["inputlayer", 0, 0]], "output_layers": [[before, 0, 0]]}
    return {"class_name": "Functional", "config": {"name": "net", "layers": entries, **ends}}


MASKING, NORM = layer("Masking"), layer("BatchNormalization", momentum=0.9)
GRU = layer("GRU", units=2, return_sequences=True)
PENALTY = {"class_name": "L1L2", "config": {"l1": 0.1, "l2": 0.0}}
PENALIZED = {**GRU["config"], "activity_regularizer": PENALTY}
SOFTMAX = layer("Dense", units=2, activation="softmax")
IMAGE = (2, 2, 2)
CONTRAST = chain(layer("RandomContrast", factor=0.5), shape=IMAGE)
CASES = {
    Trait.PENALTY_SUMMED: (chain(layer("Dense", units=2, activity_regularizer=PENALTY)), "mse"),
    Trait.MASKED_STEPS_IN_BATCH_NORM: (chain(MASKING, NORM), "mse"),
    Trait.FROZEN_BATCH_NORM_USES_BATCH: (
        chain(layer("BatchNormalization", trainable=False)),
        "mse",
    ),
    Trait.DEBIASED_MOVING_AVERAGES: (chain(NORM), "mse"),
    Trait.SAMPLE_VARIANCE_IN_BATCH_NORM: (chain(NORM), "mse"),
    Trait.BILINEAR_FROM_CORNER: (
        chain(layer("UpSampling2D", interpolation="bilinear"), shape=(2, 2, 2)),
        "mse",
    ),
    Trait.BIDIRECTIONAL_REPEATS_OUTPUT: (
        chain(MASKING, layer("Bidirectional", layer=GRU, merge_mode="sum")),
        "mse",
    ),
    Trait.MASKED_STEPS_GIVE_STATE: (chain(MASKING, GRU, states=True), "mse"),
    Trait.SOFTMAX_IGNORES_MASK: (chain(MASKING, layer("Softmax")), "mse"),
    Trait.ATTENTION_IGNORES_MASKS: (
        chain(MASKING, layer("MultiHeadAttention", num_heads=1, key_dim=2)),
        "mse",
    ),
    Trait.INNER_PENALTY_ON_MERGED: (
        chain(layer("Bidirectional", layer={**GRU, "config": PENALIZED})),
        "mse",
    ),
    Trait.DROPOUT_AT_EACH_STEP: (chain(layer("GRU", units=2, dropout=0.5)), "mse"),
    Trait.DROPOUT_OF_WHOLE_STATE: (chain(layer("GRU", units=2, recurrent_dropout=0.5)), "mse"),
    Trait.CONTRAST_UNCLIPPED: (CONTRAST, "mse"),
    Trait.CONTRAST_FOR_EACH_IMAGE: (CONTRAST, "mse"),
    Trait.CROP_FOR_EACH_IMAGE: (
        chain(layer("RandomCrop", height=1, width=1, seed=1), shape=IMAGE),
        "mse",
    ),
    Trait.FLIP_FIXED_WHEN_TRACED: (chain(layer("RandomFlip", mode="vertical"), shape=IMAGE), "mse"),
    Trait.INVERSE_ADDS_MEAN_FIRST: (
        chain(layer("Normalization", mean=1.0, variance=4.0, invert=True)),
        "mse",
    ),
    Trait.LOGITS_ONLY_OF_ACTIVATIONS: (chain(layer("Softmax")), "binary_crossentropy"),
    Trait.CLIPPED_CROSSENTROPY: (chain(SOFTMAX, shape=(2,)), "categorical_crossentropy"),
    Trait.LOGITS_FROM_LAST_OP: (chain(SOFTMAX), "categorical_crossentropy"),
    Trait.SOFTMAX_LAYER_AS_ACTIVATION: (chain(layer("Softmax")), "categorical_crossentropy"),
    Trait.HINGE_LABELS_AS_GIVEN: (chain(SOFTMAX), "hinge"),
    Trait.COSINE_AS_MEAN: (chain(SOFTMAX), "cosine_proximity"),
    Trait.ZERO_WEIGHTS_LEFT_OUT: (chain(SOFTMAX), "mse"),
    Trait.MASKED_STEPS_IN_LOSS: (chain(MASKING, SOFTMAX), "mse"),
}
"""For each trait of a model, a config and a loss to which it makes a difference."""


def compiled(config, loss, version):
    rebuilt = build_model(config, keras_version=version)
    arguments, notes = compile_arguments({"loss": loss}, rebuilt.model, keras_version=version)
    rebuilt.model.compile(keras.optimizers.SGD(0.1), **arguments)
    return rebuilt.model, (*rebuilt.notes, *notes)


@pytest.mark.parametrize("trait", [trait for trait in Trait if trait.part is Part.MODEL])
def test_a_trait_changes_the_model_or_the_notes(trait, monkeypatch):
    assert trait in CASES, "Honour it in optmigrate._models, or note it there, and add a case."
    having = [era for era in RELEASES if era.has(trait)][-1]
    lacking = replace(having)
    vars(lacking)["traits"] = having.traits - {trait}
    # Those classes hold the era's name, and ask it themselves.
    if "Random" in str(CASES[trait]) or trait is Trait.MASKED_STEPS_GIVE_STATE:
        lacking = next(era for era in reversed(RELEASES) if not era.has(trait))
    outcomes = []
    for era in (having, having, lacking):
        keras.backend.clear_session(free_memory=False)
        monkeypatch.setattr(Release, "era", era)
        model, notes = compiled(*CASES[trait], "2.2.4" if having.standalone else "2.15.0")
        saved = json.dumps(keras.saving.serialize_keras_object(model))
        outcomes.append((notes, json.loads(saved, object_hook=_without_ids)))
    assert outcomes[0] == outcomes[1] != outcomes[2]


def _without_ids(entry):
    return {key: value for key, value in entry.items() if key != "shared_object_id"}


def trained(model, scale):
    """The losses of two steps, and the predictions and weights after them."""
    model.set_weights(
        [np.abs(np.cos(np.arange(w.size))).reshape(w.shape) for w in model.get_weights()]
    )
    losses = [model.train_on_batch(STEPS * scale, LABELS) for _ in range(2)]
    found = (losses[0], model(STEPS), *model.get_weights())
    return np.concatenate([np.ravel(one) for one in found])


def stock_chain(config):
    """The same model from Keras's own classes, as a program would write it."""
    x = start = keras.Input((4, 2))
    for entry in config["config"]["layers"][1:]:
        made = getattr(keras.layers, entry["class_name"])(**entry["config"])
        x = made(x, x) if entry["name"] == "multiheadattention" else made(x)
    return keras.Model(start, x)


@pytest.mark.filterwarnings("ignore:The model does not have any trainable weights")
@pytest.mark.parametrize(
    ("era", "config", "loss", "scale"),
    [
        ("keras2.2", chain(NORM), "mse", 1),
        ("keras2.3", chain(MASKING, NORM), "mse", 1),
        ("keras2.3", chain(layer("Softmax")), "categorical_crossentropy", 50),
        ("tf1.15", chain(layer("Softmax")), "categorical_crossentropy", 50),
        ("tf1.15", chain(layer("Activation", activation="sigmoid")), "categorical_crossentropy", 1),
        ("tf2.9", *CASES[Trait.ATTENTION_IGNORES_MASKS], 1),
        ("tf2.9", chain(MASKING, layer("Rescaling", scale=2.0, offset=1.0), SOFTMAX), "mse", 1),
        ("tf2.9", chain(MASKING, layer("Normalization", mean=1.0, variance=4.0)), "mse", 1),
    ],
)
def test_a_converted_model_trains_as_the_program_does_under_run(era, config, loss, scale):
    converted = trained(compiled(config, loss, RELEASE_OF[era])[0], scale)
    with optcompat.install(era):
        model = stock_chain(config)
        model.compile(optcompat.SGD(0.1), loss)
        np.testing.assert_allclose(converted, trained(model, scale), rtol=1e-5, atol=1e-6)


def test_a_named_batch_normalization_keeps_the_statistics_of_keras_2_2(tmp_path):
    model = keras.Sequential([keras.Input((1,)), legacy.BatchNormalization(era="keras2.2")])
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model.compile("sgd", "mse")
    rows = np.float32([[1], [2], [6]])
    for x in (rows, 2 * rows):
        model.train_on_batch(x, x)
    mean, variance = model.get_weights()[2:]
    # The average of both batches: the first counts 0.99 times, and the start not at all.
    np.testing.assert_allclose(mean, (0.99 + 2) / 1.99 * 3, rtol=1e-4)
    np.testing.assert_allclose(variance, (0.99 + 4) / 1.99 * 14 / (3 - 1.001), rtol=1e-4)


def test_a_named_recurrent_layer_gets_its_mask_beside_an_initial_state():
    steps, state = keras.layers.Masking()(STEPS[:1]), keras.ops.ones((1, 2))
    outputs = legacy.GRU(2, return_sequences=True, era="keras2.2")(steps, initial_state=state)
    np.testing.assert_array_equal(outputs[0, :2], np.ones((2, 2)))


@pytest.mark.parametrize(
    ("version", "config"),
    [
        ("2.10.0", chain(NORM)),
        ("2.15.0", chain(MASKING, NORM)),
        ("2.2.4", chain(MASKING, layer("GRU", units=2, return_sequences=False))),
    ],
)
def test_a_model_that_stock_layers_compute_alike_stays_stock(version, config):
    assert build_model(config, keras_version=version).notes == ()


def test_the_variance_of_images_is_noted():
    _, notes = compiled(chain(NORM, shape=(2, 2, 2)), "mse", "2.10.0")
    assert "one part in n" in notes[0]


@pytest.mark.filterwarnings("ignore::optmigrate.MigrationWarning")
def test_under_the_shims_a_file_computes_as_the_running_release_did():
    config = {**CASES[Trait.BILINEAR_FROM_CORNER][0], "keras_version": "2.2.4"}
    ramp = np.float32([0, 4]).reshape(1, 1, 2, 1) * np.ones((1, 2, 2, 2), "float32")
    np.testing.assert_allclose(optmigrate.model_from_config(config)(ramp)[0, 0, :, 0], [0, 2, 4, 4])
    with optcompat.enable("image_layers", era="tf2.10"):
        model = optmigrate.model_from_config(config)
        np.testing.assert_allclose(model(ramp)[0, 0, :, 0], [0, 1, 3, 4])


def test_a_causal_separable_convolution_is_rebuilt_and_saved(tmp_path):
    config = chain(layer("SeparableConv1D", filters=1, kernel_size=2, padding="causal"))
    build_model(config, keras_version="2.10.0").model.save(tmp_path / "new.keras")
    model = keras.saving.load_model(tmp_path / "new.keras")
    model.set_weights([np.ones(weight.shape) for weight in model.weights])
    totals = STEPS.sum(-1)
    before = np.pad(totals, [(0, 0), (1, 0)])[:, :-1]
    np.testing.assert_allclose(model(STEPS)[..., 0], totals + before + 1, atol=1e-6)
