"""A client of an exported model gets what it got from Keras 2's export."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from tests.compat.toy import assert_same

X = np.array([[1.0, -2.0, 0.5, 3.0]], "float32")
HEADS = ("score", "margin", "count")


@pytest.fixture(autouse=True)
def under_run(as_under_run):
    with as_under_run():
        yield


def heads(home):
    """Neither the inputs nor the outputs are in alphabetical order."""
    inputs = [home.Input((4,), name=name) for name in ("rows", "offsets")]
    hidden = home.layers.Dropout(0.5)(home.layers.Subtract()(inputs))
    weights = (home.initializers.Constant(value) for value in (1.0, 2.0, 3.0))
    layers = (home.layers.Dense(1, kernel_initializer=next(weights), name=n) for n in HEADS)
    return home.Model(inputs, [layer(hidden) for layer in layers])


@pytest.mark.parametrize(
    "save", [lambda m, to: m.save(to), lambda m, to: tf.saved_model.save(m, to)]
)
def test_a_saved_model_is_served_and_called_as_before(save):
    results = []
    for home in (tf_keras, keras):
        save(heads(home), home.__name__)
        loaded = tf.saved_model.load(home.__name__)
        served = loaded.signatures["serving_default"](rows=X, offsets=2 * X)
        results.append([*(served[n] for n in HEADS), *loaded([X, 2 * X]), *loaded.variables])
    assert_same(*results)


def test_tables_signatures_and_functions_of_the_program_are_exported():
    words = keras.layers.StringLookup(vocabulary=["a", "b"], name="ids")
    model = keras.Sequential([keras.Input((1,), dtype="string", name="text"), words])
    model.twice = tf.function(lambda x: 2 * model(x), [tf.TensorSpec((None, 1), tf.string)])
    model.save("saved", signatures={"own": model.twice})
    loaded = tf.saved_model.load("saved")
    assert list(loaded.signatures) == ["own"]
    assert loaded.twice([["b"]]).numpy().tolist() == [[4]]


def by_position(flatbuffer):
    """What an app sees: the names of the inputs, and the outputs in their order."""
    interpreter = tf.lite.Interpreter(model_content=flatbuffer)
    interpreter.allocate_tensors()
    for factor, entry in enumerate(interpreter.get_input_details(), 1):
        interpreter.set_tensor(entry["index"], factor * X)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(x["index"]).item() for x in interpreter.get_output_details()]
    names = [entry["name"] for entry in interpreter.get_input_details()]
    return names, outputs, interpreter.get_signature_list()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("way", ["from_keras_model", "from_saved_model"])
def test_tflite_keeps_names_and_order(way):
    results = []
    for home in (tf_keras, keras):
        source = heads(home)
        if way == "from_saved_model":
            source.save(source := home.__name__)
        results.append(by_position(getattr(tf.lite.TFLiteConverter, way)(source).convert()))
    assert results[0] == results[1]


@pytest.mark.slow
def test_onnx_keeps_names_and_order():
    tf2onnx, runtime = pytest.importorskip("tf2onnx"), pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(
        tf2onnx.convert.from_keras(heads(keras))[0].SerializeToString()
    )
    assert tuple(output.name for output in session.get_outputs()) == HEADS
    assert_same(session.run(None, {"rows": X, "offsets": 2 * X}), heads(tf_keras)([X, 2 * X]))
