from pathlib import Path

import pytest


def ported(name, *edits):
    text = Path(name).read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    Path("port.py").write_text(text)
    return "port.py"


def test_a_program_is_the_same_under_run(compare):
    done = compare("--steps", "6", "fit.py")
    assert done.status == 0, done.output
    assert done.output.splitlines()[-1] == (
        "The same. Compared 6 updates, 2 logs, and the settings of what was skipped "
        "(fit.py, line 18); ran to the program's end."
    )
    assert "runs twice" in done.messages


def test_a_true_port_passes_though_adam_blows_up_rounding(compare):
    # The same function with other rounding, so that the bias's gradient is other noise.
    loss = "lambda y, out: keras.ops.mean((3 * y - 3 * out) ** 2, axis=-1) / 9"
    port = ported("fit_port.py", ('"mse"', loss))
    done = compare("--steps", "6", "--json", "--new", port, "fit.py")
    assert (done.status, done.report["verdict"], done.report["steps"]) == (0, "same", 6)
    assert max(done.report["drift"]) < 1e-4
    assert "again" not in done.messages


@pytest.mark.parametrize(
    ("edit", "step", "cause", "words"),
    [
        ((", decay=1e-3", ""), 2, "rate", "is 0.00999 in Keras 2 and 0.01 in Keras 3"),
        (("decay=1e-3", "decay=1e-3, epsilon=1e-5"), 1, "update", "From the same gradients"),
        (
            ('name="head"', 'name="head", trainable=False'),
            1,
            "trained variables",
            "`net/head/kernel` moves in Keras 2 and never in Keras 3",
        ),
        (('"mse"', 'keras.losses.MeanSquaredError("sum")'), 1, "loss", "The loss is"),
        (("[halve]", "[]"), 5, "rate", "is 0.00498 in Keras 2 and 0.00996 in Keras 3"),
        (('name="norm"', 'name="norm", momentum=0.9'), 1, "state", "`net/norm/moving_mean`"),
    ],
    ids=["decay", "epsilon", "frozen layer", "scaled loss", "callback", "moving statistics"],
)
@pytest.mark.slow
def test_a_wrong_port_is_caught_with_its_cause(compare, edit, step, cause, words):
    done = compare("--steps", "6", "--json", "--new", ported("fit_port.py", edit), "fit.py")
    assert (done.status, done.report["ok"], done.first) == (1, False, (step, cause))
    assert words in done.report["differences"][0]["detail"]


def test_an_endless_loop_stops_and_a_rearranged_port_passes(compare):
    maker, critic = 'maker = network("maker", "draw")\n', 'critic = network("critic", "judge")\n'
    gradients = "tape.gradient(value, variables)"
    port = ported(
        "loop.py",
        (maker + critic, critic + maker),
        (", clipvalue=0.1", ""),
        (gradients, f"[tf.clip_by_value(g, -0.1, 0.1) for g in {gradients}]"),
    )
    done = compare("--steps", "5", "--new", port, "loop.py")
    assert done.status == 0, done.output


def test_a_critic_that_never_trains_is_named(compare):
    port = ported("loop.py", ("    update(for_critic", "    # update(for_critic"))
    done = compare("--steps", "4", "--new", port, "loop.py")
    assert done.status == 1
    assert "`critic/judge/kernel` moves in Keras 2 and never in Keras 3." in done.output


def test_the_drift_is_the_gap_over_the_distance_moved(compare):
    port = ported("descent.py", ("RATE = 0.1", "RATE = 0.15"))
    done = compare("--json", "--plot", "drift.svg", "--new", port, "descent.py")
    assert done.first == (1, "rate")
    assert done.report["drift"] == pytest.approx([0.5] * 4, rel=1e-4)
    assert done.report["worst"] == pytest.approx({"weight": 0.5}, rel=1e-4)
    assert "first to part, at step 1: rate" in Path("drift.svg").read_text()


@pytest.mark.parametrize(
    ("edit", "first"),
    [
        (("Variable(1.0", "Variable(1.5"), (1, "weights")),
        (
            ("(weight - target)", "(2 * weight - tf.stop_gradient(weight) - target)"),
            (1, "gradients"),
        ),
        (("range(4)", "range(3)"), (4, "steps")),
    ],
)
def test_other_causes(compare, edit, first):
    assert compare("--json", "--new", ported("descent.py", edit), "descent.py").first == first


def test_a_crash_comes_with_its_side_s_traceback(compare):
    done = compare("--json", "--new", ported("descent.py", ("(RATE)", "(lr=RATE)")), "descent.py")
    assert (done.status, done.first) == (1, (1, "crash"))
    assert list(done.report["tracebacks"]) == ["new"]
    lines = done.report["tracebacks"]["new"].splitlines()
    assert 'port.py", line 9' in lines[1]
    assert lines[-1].startswith("ValueError")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("range(4)", "range(0)"), "makes no update"),
        (("RATE = 0.1", "RATE = 0.0"), "No update moves"),
        (("RATE = 0.1", "RATE = 1e30"), "NaN or infinite"),
        (("3.0", "__import__('random').SystemRandom().uniform(3, 1e3)"), "does not repeat"),
        (("weight)])", "weight)]); 1 / 0"), "crashes on tf-keras"),
    ],
)
def test_no_verdict_is_never_the_same(compare, edit, reason):
    program = ported("descent.py", edit)
    done = compare("--json", "--new", program, program)
    assert (done.status, done.report["verdict"]) == (1, "not checked")
    assert reason in done.report["reason"]


def test_tf_keras_does_not_stand_for_standalone_keras(command):
    done = command("--from", "keras2.2", "descent.py")
    assert done.status == 1
    assert "cannot stand for standalone Keras" in done.output
    assert "--old-python" in done.output
