"""What a probe finds out about a piece of Keras. This runs in TensorFlow 1's graph too."""

import inspect
import operator
import os
import re
import tempfile
import wave
from contextlib import ExitStack, suppress

import numpy as np
import tensorflow as tf

from tests.sweep.arrays import PHOTOS, uniform

keras = None
"""The release under test. `running.py` sets it."""


def tensor(value):
    return tf.nest.map_structure(
        lambda x: tf.constant(x) if isinstance(x, np.ndarray) else x, value
    )


def masked(steps):
    """A tensor that carries the mask of its steps of zeros."""
    return keras.layers.Masking()(tensor(steps))


def _mask_of(output):
    with suppress(AttributeError):  # Standalone Keras kept it with the call.
        made, node, place = output._keras_history
        return made._inbound_nodes[node].output_masks[place]
    return getattr(output, "_keras_mask", None)


def _with_gradients(compute, inputs, weights=()):
    floats = [x for x in tf.nest.flatten(inputs) if tf.is_tensor(x) and x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = compute()
        flat = tf.concat(
            [tf.reshape(tf.cast(y, "float32"), [-1]) for y in tf.nest.flatten(outputs)], 0
        )
        total = tf.reduce_sum(flat * tf.cos(tf.cumsum(tf.ones_like(flat))))
    sources = [*floats, *weights]
    differentiate = tape.gradient if tf.executing_eagerly() else tf.gradients
    return {"outputs": outputs, "gradients": differentiate(total, sources) if sources else []}


def fixed(made):
    """The layer with weights that no release's chance decides. Variances are among the vectors."""
    shapes = [weight.shape for weight in made.get_weights()]
    made.set_weights(
        [uniform(s, -0.6 if len(s) > 1 else 0.2, 0.6, n) for n, s in enumerate(shapes)]
    )
    return made


def _call(made, training, *args, **kwargs):
    if tf.executing_eagerly() or "training" in inspect.signature(made.call).parameters:
        kwargs["training"] = training
    return made(*args, **kwargs)


def layer(made, *args, **kwargs):
    """The outputs, masks and gradients in training, and the outputs in inference."""
    args, kwargs = tensor((args, kwargs))
    _call(made, False, *args, **kwargs)
    fixed(made)
    inference = _call(made, False, *args, **kwargs)
    found = _with_gradients(
        lambda: _call(made, True, *args, **kwargs), args, made.trainable_weights
    )
    masks = [_mask_of(y) for y in tf.nest.flatten(found["outputs"])]
    return dict(found, inference=inference, masks=masks)


def penalty(made, *args):
    made(*tensor(args))
    fixed(made)
    if tf.executing_eagerly():
        made(*tensor(args))
    return sum(made.losses)


def function(called, *args, **kwargs):
    """The outputs, and their gradients for each array of floats."""
    args = tensor(args)
    return _with_gradients(lambda: called(*args, **kwargs), args)


def loss(called, y_true, y_pred, *weights, after=None):
    """`after` is the activation that gives the prediction."""
    y_true, y_pred, weights = tensor((y_true, y_pred, weights))
    return _with_gradients(
        lambda: called(y_true, after(y_pred) if after else y_pred, *weights), y_pred
    )


def metric(made, *batch):
    """The name, and the result after a whole batch and a part of it."""
    for rows in (slice(None), slice(2)):
        updates = made.update_state(*tensor([part[rows] for part in batch]))
        if not tf.executing_eagerly():
            keras.backend.get_session().run(updates)
    return {"name": _unnumbered(made.name), "result": made.result()}


def _unnumbered(name):
    return re.sub(r"_\d+$", "", name)


def declared(made, shape, dtype="float32"):
    """The shapes and types that a call on a model's input gives."""
    outputs = tf.nest.flatten(made(keras.Input(shape, dtype=dtype)))
    return [str((list(keras.backend.int_shape(y)), tf.as_dtype(y.dtype).name)) for y in outputs]


def _model(x, steps):
    y = inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
    for step in steps:
        y = step(y)
    return fixed(keras.models.Model(inputs, y))


def chained(x, *steps):
    """A functional model of these layers, in inference."""
    return _model(x, steps)(tensor(x))


def applied(name, *operands):
    """A step for `chained` that uses an operator, with the tensor first."""
    return lambda x: getattr(operator, name)(x, *(x * x if y is ... else y for y in operands))


def trained(steps, x, y, how, metrics=None):
    """The logs and weights after two steps of a compiled model."""
    model = _model(x, steps)
    model.compile(keras.optimizers.SGD(0.1), how, metrics=metrics)
    return [model.train_on_batch(x, y), model.train_on_batch(x, y), model.get_weights()]


def copied(made, x, how):
    """What a model of this layer gives after a trip through its config."""
    model = keras.Sequential([keras.layers.InputLayer(x.shape[1:]), made])
    if how == "clone":
        return keras.models.clone_model(model)(tensor(x))
    return keras.Sequential.from_config(model.get_config())(tensor(x))


def adapted(made, data, x, **options):
    made.adapt(data, **options)
    words = made.get_vocabulary() if hasattr(made, "get_vocabulary") else []
    return {"outputs": made(x), "vocabulary": [str(word) for word in words]}


def _array(value):
    is_symbolic = tf.is_tensor(value) and not tf.executing_eagerly()
    return np.asarray(keras.backend.get_session().run(value) if is_symbolic else value)


class Estimate(list):
    """Statistics of random numbers, which are compared loosely."""


def spread(values):
    values = _array(values).astype("float64")
    return Estimate([values.mean(), values.std(), np.percentile(np.abs(values), 95)])


def initial_weights(made, *args):
    made(*[tf.zeros((1, *shape)) for shape in args])
    return [spread(weight) for weight in made.get_weights()]


def noise(made, row, rows=500):
    """How far training scatters the outputs for copies of one row, and their size."""
    batch = tensor(np.stack([row] * rows))
    _call(made, True, batch)
    outputs = _array(_call(fixed(made), True, batch))
    return [Estimate([outputs.std(0).mean()]), Estimate([np.abs(outputs).mean()])]


def variety(made, row, traced=False):
    """How many distinct outputs equal rows get, up to 5: within one batch, and over many."""
    batch = tensor(np.stack([row] * 32))
    call = lambda: made(batch, training=True)  # noqa: E731
    call = tf.function(call) if traced else call
    found = [{np.round(y, 3).tobytes() for y in np.asarray(call())} for _ in range(6)]
    return [min(len(found[0]), 5), len(set().union(*found)) > len(found[0])]


def dropped_inputs(made, row):
    """The share of inputs that dropout cuts off, and of features cut off at only some steps."""
    batch = tensor(np.stack([row] * 400))
    found = _with_gradients(lambda: made(batch, training=True), batch)
    dropped = _array(found["gradients"][0]) == 0
    return Estimate([1, dropped.mean(), (dropped.any(1) & ~dropped.all(1)).mean()])


def over_steps(schedule):
    return [schedule(step) for step in (0, 1, 4, 5, 6, 10, 11, 23)]


def outline(application, side=32, **options):
    """The names of a model and of its layers in order, and the shapes of its weights."""
    keras.backend.clear_session()
    options = dict({"include_top": False, "input_shape": (side, side, 3)}, **options)
    # Keras 3 can leave the weights without values, which saves most of the time.
    scope = getattr(keras, "StatelessScope", None)
    with scope(initialize_variables=False) if scope else ExitStack():
        model = application(weights=None, **options)
    return {
        "name": model.name,
        "layers": " ".join(one.name for one in model.layers),
        "weights": " ".join(
            "x".join(str(int(n)) for n in w.shape) for one in model.layers for w in one.weights
        ),
        "epsilons": sorted({getattr(one, "epsilon", 0) * 1e5 for one in model.layers}),
    }


def folder(ending):
    """A new folder with two classes of five files each."""
    root = tempfile.mkdtemp(dir=".")
    for number in range(10):
        path = os.path.join(root, ("oak", "ash")[number % 2], "{}.{}".format(number, ending))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if ending == "png":
            keras.preprocessing.image.save_img(path, PHOTOS[0] / (number + 1), scale=False)
        elif ending == "wav":
            with wave.open(path, "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(np.int16(range(number, 600, 100)).tobytes())
        else:
            with open(path, "w") as file:
                file.write("text {}".format(number))
    return root


def listed(iterable, count=9):
    return [item for item, _ in zip(iterable, range(count))]


def members(dataset):
    """What a shuffled dataset of texts holds."""
    return sorted(str((x.numpy(), int(y))) for x, y in dataset.unbatch())


def then(action, value):
    """The second argument, once the first has been evaluated and run."""
    if tf.is_tensor(action) and not tf.executing_eagerly():
        _array(action)
    return value


def using(made, *uses):
    """The results of some methods of one object. Each use is a name and its arguments."""
    return [getattr(made, name)(*args) for name, *args in uses]


def updated(update, start, *args):
    variable = keras.backend.variable(start)
    pending = update(variable, *args)
    if pending is not None:
        keras.backend.eval(pending)
    return variable


def running_sum(inputs, states):
    """A step for `K.rnn`."""
    return inputs + states[0], [inputs * 0.5 + states[0]]


def doubled(x):
    return x * 2


def product_plus_one(a, b):
    return a * b + 1


def as_floats(x):
    return keras.backend.cast(x, "float32")


def fed(make_output, value):
    """What `K.function` gives for a placeholder."""
    x = keras.backend.placeholder((None, *value.shape[1:]))
    return keras.backend.function([x], [make_output(x)])([value])
