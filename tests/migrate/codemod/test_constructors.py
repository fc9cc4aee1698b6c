"""OM201: the arguments of a constructor call, by era."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optcatalog.eras import ERAS
from tests.migrate.codemod.rewriting import rewrite as rewrite_in

HEAD = "from keras import optimizers as o\nimport optcompat\n"
DECAY = "o.schedules.InverseTimeDecay"

CALLS = {
    "tf2.10": [
        ("o.Adam(lr=0.1)", "o.Adam(learning_rate=0.1)"),
        ("o.Adam(lr = args.lr,)", "o.Adam(learning_rate = args.lr,)"),
        ("o.Adam(learning_rate=0.2, lr=0.1)", "o.Adam(learning_rate=0.1)"),
        ("o.Adam(0.2, 0.5, lr=0.1)", "o.Adam(beta_1=0.5, learning_rate=0.1)"),
        ("o.Adam(0.1, decay=0.0)", "o.Adam(0.1)"),
        ("o.Adam(epsilon=None)", "o.Adam()"),
        ("o.Adam(0.1, 0.9, 0.99, None, True)", "o.Adam(0.1, 0.9, 0.99, amsgrad=True)"),
        ('o.SGD(0.1, 0.9, True, "sgd")', 'o.SGD(0.1, 0.9, True, name="sgd")'),
        ("o.Adadelta(1)", "o.Adadelta(1.0)"),
        ("o.SGD(2 * 1, momentum=0)", "o.SGD(float(2 * 1), momentum=0.0)"),
        ("o.SGD(a or 0.1, decay=b)", f"o.SGD({DECAY}(a or 0.1, decay_steps=1, decay_rate=b))"),
        (
            "o.SGD(decay=1 / n)",
            f"o.SGD(learning_rate={DECAY}(0.01, decay_steps=1, decay_rate=1 / n))",
        ),
        ("o.Ftrl(lr=0.5)", "o.Ftrl()"),
        ("o.Nadam(0.1, decay=0.5)", "optcompat.Nadam(0.1)"),
        ("o.Nadam(schedule_decay=0.1)", "optcompat.Nadam(schedule_decay=0.1)"),
        ("o.RMSprop(momentum=0.9)", "o.RMSprop(momentum=0.9)"),
        ("o.RMSprop(momentum=m)", "optcompat.RMSprop(momentum=m)"),
        ("o.Adagrad(0.1, 0.0)", "optcompat.Adagrad(0.1, 0.0)"),
        ("o.SGD(clipnorm=1.0)", "o.SGD(clipnorm=1.0)"),
        ("o.SGD(clipnorm=1, clipvalue=2)", "optcompat.SGD(clipnorm=1, clipvalue=2)"),
        ("o.SGD(lambda: 0.1)", "optcompat.SGD(lambda: 0.1)"),
        ("o.SGD(**options)", "optcompat.SGD(**options)"),
        ("o.SGD(*row, lr=0.1)", "optcompat.SGD(*row, lr=0.1)"),
        ("o.SGD(gradient_aggregator=f)", "optcompat.SGD(gradient_aggregator=f)"),
        ("o.experimental.Adam(lr=0.1)", "o.Adam()"),
        (
            "o.SGD(  # why\n    lr=0.1,  # rate\n    decay=0,  # none\n    nesterov=True,\n)",
            "o.SGD(  # why\n    learning_rate=0.1,  # rate\n    # none\n    nesterov=True,\n)",
        ),
        ("f'{o.SGD(lr=0.1)}'", "f'{o.SGD(learning_rate=0.1)}'"),
        ("'é' and o.SGD(lr=0.1)", "'é' and o.SGD(learning_rate=0.1)"),
    ],
    "keras2.2": [
        ("o.Adadelta()", "o.Adadelta(learning_rate=1.0)"),
        ("o.adamax()", "o.Adamax(learning_rate=0.002)"),
        ("o.Adagrad()", "optcompat.Adagrad(learning_rate=0.01, initial_accumulator_value=0.0)"),
        ("o.SGD(0.1, 0.9, 0.0, True)", "o.SGD(0.1, 0.9, nesterov=True)"),
        ("o.RMSprop(0.1, 0.9, 1e-6)", "optcompat.RMSprop(0.1, 0.9, epsilon=1e-6)"),
        ("o.Adam(clipnorm=1.0)", "o.Adam(global_clipnorm=1.0)"),
        ("o.Adam(clipnorm=0)", "o.Adam()"),
        (
            "o.SGD(clipnorm=1, clipvalue=2)",
            "optcompat.SGD(global_clipnorm=1, clipvalue=2, clip_norm_first=True)",
        ),
        ("o.Adadelta(**options)", "optcompat.keras22.Adadelta(**options)"),
        ("o.legacy.Adadelta()", "optcompat.Adadelta()"),
    ],
    "keras2.3": [
        ("o.Adam(0.1, 0.9, 0.99, True)", "o.Adam(0.1, 0.9, 0.99, amsgrad=True)"),
        ("o.SGD(0.1, 0.9, True)", "o.SGD(0.1, 0.9, True)"),
    ],
    "tf2.15": [
        ("o.Adam(lr=0.1)", "o.Adam()"),
        ("o.RMSprop(0.1)", "o.RMSprop(0.1)"),
        ("o.legacy.RMSprop(lr=0.1)", "optcompat.RMSprop(learning_rate=0.1)"),
        ("o.SGD(clipnorm=1.0, clipvalue=2.0)", "o.SGD(clipnorm=1.0)"),
        ("o.experimental.AdamW(0.1, jit_compile=False)", "o.AdamW(0.1)"),
    ],
}


def last_statement(text):
    return text.split("x = ", 1)[1].rstrip()


@pytest.mark.parametrize(
    ("era", "before", "after"), [(era, *pair) for era, pairs in CALLS.items() for pair in pairs]
)
def test_a_call_keeps_the_meaning_of_its_era(rewrite, era, before, after):
    assert last_statement(rewrite(f"{HEAD}x = {before}\n", era=era).text) == after


@pytest.mark.parametrize(("era", "name"), [("tf2.10", "Ftrl"), ("tf2.15", "Adam")])
def test_removing_an_ignored_rate_is_explained(rewrite, era, name):
    said = rewrite(f"{HEAD}o.{name}(lr=0.5)\n", era=era).said
    assert "ignored it" in said and "`learning_rate=0.5`" in said


@pytest.mark.parametrize(
    "config",
    [
        "LR = 1",
        'options = {"learning_rate": 1}',
        'parser.add_argument("--lr", type=float, default=1)',
    ],
)
def test_an_int_rate_from_another_file_is_made_a_float(rewrite, config):
    script = f"{HEAD}import config\nx = o.Adadelta(config.value)\n"
    result = rewrite({"config.py": config, "train.py": script})
    assert last_statement(result.text) == "o.Adadelta(float(config.value))"


def test_a_rate_that_was_cut_to_whole_numbers_is_pointed_out(rewrite):
    assert "whole numbers" in rewrite(f"{HEAD}x = o.Adadelta(1)\nx.lr = 0.5\n").said


def test_target_compat_takes_the_legacy_class_even_where_stock_is_exact(rewrite):
    text = rewrite(f"{HEAD}x = o.SGD(lr=0.1, decay=0.5)\n", target="compat").text
    assert last_statement(text) == "optcompat.SGD(learning_rate=0.1, decay=0.5)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("o.legacy.Nadam(schedule_decay=0.1)", "o.Nadam()"),
        ("o.RMSprop(lr=0.1)", "o.RMSprop(learning_rate=0.1, epsilon=1e-7**2)"),
        ("o.RMSprop(epsilon=a + b)", "o.RMSprop(epsilon=(a + b)**2)"),
        ("o.SGD(clipnorm=1, clipvalue=2)", "o.SGD(clipnorm=1)"),
    ],
)
def test_target_keras_takes_the_closest_settings_and_says_what_differs(rewrite, before, after):
    result = rewrite(f"{HEAD}x = {before}\n", target="keras")
    assert last_statement(result.text) == after and "will differ" in result.said


def test_target_keras_cannot_vouch_for_hidden_arguments(rewrite):
    assert rewrite(f"{HEAD}o.SGD(**options)\n", target="keras").manual == [("OM201", 3)]


@st.composite
def calls(draw):
    era = draw(st.sampled_from(sorted(ERAS)))
    name = draw(st.sampled_from(sorted(ERAS[era].classes)))
    order = ERAS[era].classes[name].positional
    count = draw(st.integers(0, len(order)))
    keywords = sorted({*order[count:], "lr", "decay", "clipnorm", "clipvalue"} - {*order[:count]})
    value = st.sampled_from(["0.5", "1", "0", "None", "a", "(a)", "a if b else 1", "(c := 0.1)"])
    arguments = [draw(value) for _ in range(count)]
    for keyword in draw(st.lists(st.sampled_from(keywords), unique=True, max_size=4)):
        arguments.append(keyword + draw(st.sampled_from(["=", " = "])) + draw(value))
    gap = st.sampled_from(["", " ", "\n  ", "  # note\n"])
    pieces = [draw(gap) + argument + draw(gap) for argument in arguments]
    comma = draw(st.sampled_from(["", ","])) if pieces else ""
    return era, f"o.{name}({','.join(pieces)}{comma}{draw(gap)})"


@settings(max_examples=150)
@given(calls(), st.sampled_from(["auto", "compat", "keras"]))
def test_any_call_compiles_keeps_its_comments_and_is_rewritten_once(tmp_path_factory, call, target):
    era, text = call
    folder = tmp_path_factory.mktemp("call")
    result = rewrite_in(folder, f"{HEAD}x = {text}\n", era=era, target=target)
    assert result.text.count("# note") == text.count("# note")
