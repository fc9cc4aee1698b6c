"""Patterns in what `compile`, `fit` and the callbacks are given."""

import ast
import re
from collections.abc import Iterator

from optmigrate._codemod.api.patterns import pattern
from optmigrate._codemod.api.receivers import MODEL, receiver_of
from optmigrate._codemod.optimizers.holders import compiles
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import argument, has_stars, keyword, last_name, string

_CONTAINERS = (ast.List, ast.Tuple, ast.Dict)
_ACCURACIES = ("acc", "accuracy")
_KERAS3_KNOWS_THE_DIRECTION = ("loss", "val_loss", "accuracy", "val_accuracy", "acc", "val_acc")


def _given(values: Values, position: int, name: str) -> Iterator[ast.AST]:
    """The single losses or metrics in every `compile()`."""
    pending: list[ast.AST] = [
        n for call in compiles(values) if (n := argument(call, position, name))
    ]
    seen = set(pending)
    for node in pending:
        for origin in values.origins(node):
            if not isinstance(origin, _CONTAINERS):
                yield origin
                continue
            items = origin.values if isinstance(origin, ast.Dict) else origin.elts
            pending += [item for item in items if item not in seen]
            seen.update(items)


@pattern
def own_loss(values: Values) -> Iterator[ast.AST]:
    """A loss or metric that is not Keras's may depend on its target's type and shape."""
    for node in (*_given(values, 1, "loss"), *_given(values, 2, "metrics")):
        called = node.func if isinstance(node, ast.Call) else node
        if not (isinstance(node, ast.Constant) or values.names.in_keras(called)):
            yield node


@pattern
def single_metric(values: Values) -> Iterator[ast.AST]:
    """`metrics="accuracy"`, without a list."""
    for node in filter(None, (argument(call, 2, "metrics") for call in compiles(values))):
        for origin in values.origins(node):
            if string(origin) or (
                isinstance(origin, ast.Call) and values.names.in_keras(origin.func)
            ):
                yield node


@pattern
def accuracy_by_the_loss(values: Values) -> Iterator[ast.AST]:
    """Standalone Keras's accuracy differs for a multi-label or a linear output."""
    losses = [string(node) or last_name(node) for node in _given(values, 1, "loss")]
    if not all(loss.endswith("categorical_crossentropy") for loss in losses):
        yield from (node for node in _given(values, 2, "metrics") if string(node) in _ACCURACIES)


@pattern
def acc_in_a_format(values: Values) -> Iterator[ast.AST]:
    """As in ModelCheckpoint's "{epoch}-{val_acc:.2f}.h5", or a second output's "aux_acc"."""
    for text, nodes in values.module.strings.items():
        if "acc" in text and re.search(r"\{\w*acc[:}]|^\w+_acc$", text):
            yield from nodes


@pattern
def thaws(values: Values) -> Iterator[ast.AST]:
    """`trainable` is set to anything but False, in a file that sets it more than once."""
    switches = values.module.assigned("trainable")
    if len(switches) > 1:
        yield from (node for node in switches if values.constant(node) != (True, False))


@pattern
def freezes_a_model(values: Values) -> Iterator[ast.AST]:
    """`trainable` is set on something that is not known to be a single layer."""
    for node in values.module.assigned("trainable"):
        receiver = receiver_of(values, node)
        is_a_layer = receiver.classes and MODEL not in receiver.classes
        if not (is_a_layer or receiver.is_foreign):
            yield node


@pattern
def yields(values: Values) -> Iterator[ast.AST]:
    """A generator or an iterator, which may be one of batches."""
    yield from values.module.all(ast.Yield)
    yield from (one for one in values.module.all(ast.FunctionDef) if one.name == "__next__")


@pattern
def list_as_data(values: Values) -> Iterator[ast.AST]:
    """A plain list of numbers, as in `model.predict([10.0])` or the labels `[1] * n + [0] * n`."""
    on_batch = ("predict_on_batch", "test_on_batch", "train_on_batch")
    for call in values.module.calls("evaluate", "fit", "predict", *on_batch):
        for origin in (origin for node in call.args[:2] for origin in values.origins(node)):
            first = origin
            while isinstance(first, ast.BinOp):
                first = first.left
            inner = first
            while isinstance(inner, ast.List) and inner.elts:
                inner = inner.elts[0]
            if inner is not first and isinstance(inner, ast.Constant | ast.UnaryOp):
                yield origin


@pattern
def input_of_width_one(values: Values) -> Iterator[ast.AST]:
    """Standalone Keras took an array of the shape (n,) for it, as well as one of (n, 1)."""
    module = values.module
    shapes = [argument(call, 0, "shape") for call in module.calls("Input")]
    shapes += (
        item.value for n in ("input_shape", "input_dim") for item in module.keywords.get(n, ())
    )
    for shape in filter(None, shapes):
        if any(ast.unparse(origin) in ("1", "(1,)", "[1]") for origin in values.origins(shape)):
            yield shape


@pattern
def download_extracted_or_placed(values: Values) -> Iterator[ast.AST]:
    """`get_file` may be asked to extract, or be given a path as the name."""
    for node, _ in values.names.chains_to("get_file"):
        call = values.module.call_of(node)
        if call is None or has_stars(call):
            yield node
            continue
        switches = filter(None, (argument(call, 2, "untar"), argument(call, 7, "extract")))
        name = argument(call, 0, "fname")
        origins = values.origins(name) if name else []
        is_placed = any(
            "/" in (string(part) or "") or last_name(part) in ("abspath", "join", "resolve")
            for origin in origins
            for part in ast.walk(origin)
        )
        if is_placed or any(values.constant(switch) != (True, False) for switch in switches):
            yield call


@pattern
def initializer_in_a_variable(values: Values) -> Iterator[ast.AST]:
    """An initializer without a seed, which several layers may then share."""
    for node, path in values.names.chains:
        call = values.module.call_of(node) if "initializer" in path else None
        is_random = re.search("normal|uniform|orthogonal|variance", last_name(node), re.I)
        is_kept = call and isinstance(values.module.parents[call], ast.Assign | ast.arguments)
        if call and is_random and is_kept and keyword(call, "seed") is None:
            yield call


@pattern
def monitor_without_direction(values: Values) -> Iterator[ast.AST]:
    """Keras 2 told from a monitor's name whether higher is better."""
    for call in values.module.calls("EarlyStopping", "ModelCheckpoint", "ReduceLROnPlateau"):
        monitor = argument(call, 1 if last_name(call.func) == "ModelCheckpoint" else 0, "monitor")
        if monitor and string(keyword(call, "mode")) not in ("min", "max"):
            names = map(string, values.origins(monitor))
            if not all(name in _KERAS3_KNOWS_THE_DIRECTION for name in names):
                yield call


@pattern
def stopping_without_patience(values: Values) -> Iterator[ast.AST]:
    for call in values.module.calls("EarlyStopping"):
        patience = argument(call, 2, "patience")
        if patience is None or values.constant(patience) == (True, 0):
            yield call


@pattern
def fit_or_predict_in_a_loop(values: Values) -> Iterator[ast.AST]:
    """An agent's `predict` and its `fit(verbose=0)`, of which one is called in a loop."""
    verbosity = ((call, keyword(call, "verbose")) for call in values.module.calls("fit"))
    fits = [call for call, given in verbosity if given and values.constant(given) == (True, 0)]
    predictions = values.module.calls("predict")
    for call in (*fits, *predictions) if fits and predictions else ():
        if values.module.enclosing(call, ast.For) or values.module.enclosing(call, ast.While):
            yield call
