"""Mistakes that people make in porting. Each must be caught, and put down to its own cause.

Every program here means the same in Keras 2 and Keras 3, so each is its own true port.
"""

import sys
from pathlib import Path

import pytest

from optcatalog.eras import TF210
from optmigrate._compare.comparing import Reference, Request
from optmigrate._compare.report import Verdict
from optmigrate._trial.programs import Program
from optmigrate._trial.running import trials

pytestmark = pytest.mark.slow

NOISE = "tf.random.normal((8, 3))"
SHUFFLE = "shuffle(200).batch(8)"
SWAPPED = "keras.Model(given, model.outputs[::-1])"
# For each program: the mistake, its cause, words of the explanation, and pairs of old and new text.
MISTAKES = {
    "classifier.py": [
        ("schedule's late boundary", "rate", "update 1002", ("1000]", "1050]")),
        ("schedule dropped", "rate", "update 102", ("SGD(rate)", "SGD(0.1)")),
        ("epochs left at a test's value", "settings", "epochs", ("epochs=50", "epochs=5")),
        ("batch size dropped", "settings", "batch size", ("batch_size=8, ", "")),
        ("other split", "settings", "samples", ("split=0.2", "split=0.1")),
        ("shuffling off", "shuffling", "shuffled", ("shuffle=True", "shuffle=False")),
        ("other patience", "settings", "patience", ("patience=5", "patience=3")),
        ("monitor not renamed", "settings", "monitor", ('["acc"]', '["accuracy"]')),
        ("monitor's direction", "settings", "maximizes", ('mode="max"', 'mode="min"')),
        ("best weights not kept", "settings", "restore", (", restore_best_weights=True", "")),
        ("dropout's keep rate", "loss", "The loss", ("Dropout(0.25)", "Dropout(0.75)")),
        ("base never thawed", "trained variables", "base", ("base.trainable = True", "")),
        ("fine-tuning rate", "rate", "0.1 in Keras 3", ("epoch: 0.01", "epoch: 0.1")),
        ("late step of a callback", "rate", "epoch 61", ("epoch < 60", "epoch < 70")),
        ("initial_epoch dropped", "settings", "initial_epoch", ("initial_epoch=50, ", "")),
        ("plateau callback dropped", "settings", "ReduceLROnPlateau", (", plateau]", "]")),
        ("evaluation on other labels", "logs", "evaluate", ("y[:100]", "1 - y[:100]")),
        ("prediction on unscaled input", "predictions", "predict", ("x[:10]", "255 * x[:10]")),
        ("predict_classes kept", "crash", "crashes", ("model.predict(", "model.predict_classes(")),
    ],
    "images.py": [
        ("shuffle dropped", "shuffling", "shuffled", (".shuffle(200)", "")),
        ("small buffer", "shuffling", "buffer", ("shuffle(200)", "shuffle(20)")),
        ("batches shuffled", "shuffling", "batches", (SHUFFLE, "batch(8).shuffle(200)")),
        ("flip layer dropped", "augmentation", "RandomFlip", ("(0.1)(x)", "(0.1)(given)")),
        ("flip's default mode", "augmentation", "vertical", ('"horizontal"', "")),
        ("rotation too strong", "augmentation", "0.5", ("Rotation(0.1)", "Rotation(0.5)")),
        ("tf.image dropped", "augmentation", "up_down", ("tf.image.random_flip_up_down", "")),
        ("always augmented", "augmentation", "inference", ("1)(x)", "1)(x, training=True)")),
        ("steps per epoch", "settings", "steps", ("epoch=25", "epoch=200")),
    ],
    "denoiser.py": [
        ("fixed seed", "noise", "same", (NOISE, "keras.random.normal((8, 3), seed=1)")),
        ("noise drawn once", "noise", "same", (NOISE, "z"), ("@tf", f"z = {NOISE}\n@tf")),
        ("training flag dropped", "loss", "The loss", (", training=True", "")),
        ("dropout at inference", "predictions", "call", ("training=False", "training=True")),
        ("momentum dropped", "update", "SGD", (", momentum=0.9", "")),
        ("fewer epochs", "settings", "rounds", ("range(20)", "range(18)")),
        ("late change of rate", "rate", "0.001 in Keras 3", ("assign(0.01)", "assign(0.001)")),
        ("one order for all epochs", "shuffling", "anew", ("(400)", "(400, None, False)")),
    ],
    "cyclic.py": [
        ("warm-up too long", "rate", "epoch 5", ("step, 100", "step, 1000")),
        ("validation dropped", "settings", "validates", ("validation_data=Batches(), ", "")),
        ("last saved, not best", "settings", "save_best_only", ("save_best_only=True, ", "")),
    ],
    "demo.py": [
        ("other preprocessing", "predictions", "call", ("/ 127.5 - 1", "/ 255")),
        ("outputs swapped", "predictions", "call", ("print(model(", f"print({SWAPPED}(")),
        ("served output renamed", "export", "output_0", ('"box": box', '"output_0": box')),
        ("served logits", "export", "score", ("tf.sigmoid(score)", "score")),
        ("batch fixed at 1", "export", "(1, 3)", ("(None, 3)", "(1, 3)")),
        ("TFLite export dropped", "export", "TFLite", (".convert()", "")),
    ],
}  # fmt: skip
# Changes that a careful port makes, and that change nothing.
REWORDINGS = {
    "classifier.py": [
        ('"val_acc"', '"val_accuracy"'),
        ('["acc"]', '["accuracy"]'),
        ("x, y, batch_size=8", "x[:320], y[:320], batch_size=8"),
        ("validation_split=0.2", "validation_data=(x[320:], y[320:])"),
        ("model.predict(x[:10], verbose=0)", "model(x[:10]).numpy()"),
    ],
    "images.py": [("shuffle(200)", "cache().shuffle(1000)"), ("(0.1)", "((-0.1, 0.1))")],
    "denoiser.py": [
        (NOISE, "keras.random.normal((8, 3), seed=seeds)"),
        ("@tf.function", "seeds = keras.random.SeedGenerator(1)\nmodel(tf.zeros((2, 3)))"),
        ("for batch in data", "for _, batch in enumerate(data)"),
    ],
    "cyclic.py": [("utils.Sequence", "utils.PyDataset"), ("a.weights", "b.weights")],
    "demo.py": [("print(model(", "model(0 * pixels)\nprint(model.predict(")],
}


def port_of(program, name, edits):
    text = Path(program).read_text().replace("from tensorflow import keras", "import keras")
    for old, new in edits:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    Path(name).write_text(text)
    return Program(name)


@pytest.mark.usefixtures("compare")
@pytest.mark.parametrize("program", MISTAKES)
def test_a_true_port_passes_and_each_mistake_is_caught_with_its_cause(program):
    """The ports share the runs on Keras 2, which are two thirds of the work."""
    true = port_of(program, "port.py", REWORDINGS[program])
    wrong = [port_of(program, f"port{n}.py", m[3:]) for n, m in enumerate(MISTAKES[program])]
    request = Request(Program(program), [], TF210, steps=4)
    with trials([request.program, true, *wrong], [], request.steps) as runs:
        reference = Reference(request, runs, print)

        def judged(port):
            with runs.waiting(port, sys.executable) as side:
                return reference.judge(side, port)

        same, *others = map(judged, (true, *wrong))
    assert (same.verdict, same.covered.stopped_at) == (Verdict.SAME, None), same
    missed = {}
    for (name, cause, words, *_), found in zip(MISTAKES[program], others, strict=True):
        first = found.differences[0] if found.verdict is Verdict.DIFFERENT else None
        if not (first and first.cause == cause and words in first.detail):
            missed[name] = first or found
    assert missed == {}
