"""The functions of `keras.backend`."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

K = module("backend")
ROWS, STEPS, IMAGES = n.tensor(n.ROWS), n.tensor(n.STEPS), n.tensor(n.IMAGES)


def probes():
    for topic in (formulas, shapes, convolutions, sequences, values, chance):
        yield from topic()


def formulas():
    for called in each(
        K,
        "abs argmax argmin cos cumsum elu exp hard_sigmoid identity l2_normalize ones_like relu "
        "round sigmoid sign sin softmax softplus softsign square stop_gradient tanh zeros_like",
    ):
        yield n.function(called, n.EDGES)
    for called in each(K, "cumprod log sqrt"):
        yield n.function(called, n.CHANCES)
    yield n.function(K.cumprod, n.EDGES)
    for called in each(K, "all any logsumexp max mean min prod std sum var"):
        yield n.function(called, n.STEPS, [0, 2], True)
        yield called(n.tensor(n.TOKENS))
    for called in each(K, "equal greater greater_equal less less_equal maximum minimum not_equal"):
        yield n.function(called, n.EDGES, 0.5)
    yield n.function(K.relu, n.EDGES, 0.1, 4.0, 1.0)
    yield n.function(K.pow, n.CHANCES, 1.5)
    yield n.function(K.cast, n.EDGES, "int32")
    for bounds in ((-1.0, 1.5), (0.0, None), (2.0, 1.0)):
        yield n.function(K.clip, n.EDGES, *bounds)
    yield n.function(K.dot, n.STEPS, n.uniform((2, 3, 4)))
    for x, y, axes in ((n.ROWS, n.ROWS, 1), (n.STEPS, n.STEPS, (1, 1)), (n.IMAGES, n.IMAGES, 3)):
        yield n.function(K.batch_dot, x, y, axes)
    yield n.function(K.bias_add, n.IMAGES, n.WEIGHTS[:2])
    yield n.function(K.batch_normalization, n.ROWS, *(n.CHANCES[row] for row in range(4)))
    yield n.function(K.normalize_batch_in_training, n.ROWS, n.CHANCES[0], n.CHANCES[1], [0])
    for called in each(K, "binary_crossentropy categorical_crossentropy"):
        yield n.loss(called, n.ONE_HOT, n.CERTAIN)
        yield n.function(called, n.ONE_HOT, n.ROWS, from_logits=True)
    for called in each(K, "binary_focal_crossentropy categorical_focal_crossentropy"):
        yield n.loss(called, n.ONE_HOT, n.CHANCES)
        yield n.loss(called, n.ONE_HOT, n.ROWS * 50, after=module("activations").softmax)
    yield n.function(K.in_top_k, n.CHANCES, n.CLASSES, 2)
    yield n.function(K.switch, n.KEPT, n.STEPS, n.OTHER_STEPS)
    for called in (K.in_train_phase, K.in_test_phase):
        for training in (False, True):
            yield n.function(called, n.ROWS, n.OTHER_ROWS, training)


def shapes():
    for called in each(K, "batch_flatten expand_dims flatten temporal_padding transpose"):
        yield n.function(called, n.STEPS)
    for called in (K.concatenate, K.stack):
        yield n.function(called, [n.ROWS, n.OTHER_ROWS])
    yield n.function(K.gather, n.ROWS, n.CLASSES)
    yield n.function(K.one_hot, n.TOKENS, 5)
    yield n.function(K.permute_dimensions, n.STEPS, (2, 0, 1))
    yield n.function(K.repeat, n.ROWS, 2)
    yield n.function(K.repeat_elements, n.STEPS, 2, 1)
    yield n.function(K.reshape, n.STEPS, (-1, 6))
    yield n.function(K.reverse, n.STEPS, [0, 2])
    yield n.function(K.slice, n.ROWS, [1, 0], [2, 2])
    yield n.function(K.squeeze, n.ROWS[:1], 0)
    yield n.function(K.tile, n.ROWS, [2, 2])
    yield n.function(K.spatial_2d_padding, n.IMAGES)
    yield n.function(K.spatial_3d_padding, n.VOLUMES)
    for how in ("nearest", "bilinear"):
        yield n.function(K.resize_images, n.IMAGES, 2, 3, "channels_last", how)
    yield n.function(K.resize_volumes, n.VOLUMES, 2, 1, 2, "channels_last")
    for called in each(
        K,
        "count_params dtype eval get_variable_shape int_shape is_sparse is_tensor ndim shape size",
    ):
        yield called(STEPS)
    yield K.transpose_shape((1, 2, 3, 4), "channels_first", (1, 2))
    yield K.to_dense(n.tf.SparseTensor([[0, 1]], [2.0], (2, 2)))


def convolutions():
    for called, x, kernel in (
        (K.conv1d, n.STEPS, (2, 3, 2)),
        (K.conv2d, n.IMAGES, (2, 2, 2, 3)),
        (K.conv3d, n.VOLUMES, (2, 2, 2, 2, 1)),
        (K.depthwise_conv2d, n.IMAGES, (2, 2, 2, 2)),
    ):
        yield n.function(called, x, n.uniform(kernel), padding="same")
    yield n.function(K.conv1d, n.STEPS, n.uniform((2, 3, 2)), padding="causal")
    yield n.function(K.conv2d_transpose, n.IMAGES, n.uniform((2, 2, 1, 2)), (2, 12, 10, 1), (2, 2))
    yield n.function(K.conv3d_transpose, n.VOLUMES, n.uniform((2, 2, 2, 1, 2)), (2, 5, 4, 5, 1))
    yield n.function(K.separable_conv1d, n.STEPS, n.uniform((2, 3, 1)), n.uniform((1, 3, 2)))
    yield n.function(K.separable_conv2d, n.IMAGES, n.uniform((2, 2, 2, 1)), n.uniform((1, 1, 2, 3)))
    yield n.function(K.local_conv1d, n.STEPS, n.uniform((4, 6, 2)), (2,), (1,))
    yield n.function(K.local_conv2d, n.IMAGES, n.uniform((6, 8, 2)), (2, 2), (2, 2), (3, 2))
    for mode in ("avg", "max"):
        yield n.function(K.pool2d, n.IMAGES, (2, 2), (2, 2), "same", pool_mode=mode)
        yield n.function(K.pool3d, n.VOLUMES, (2, 2, 2), pool_mode=mode)


def sequences():
    for options in ({}, {"go_backwards": True}, {"mask": n.tensor(n.KEPT)}):
        yield K.rnn(n.running_sum, STEPS, [ROWS], **options)
    yield K.map_fn(n.doubled, ROWS)
    for called in (K.foldl, K.foldr):
        yield called(n.product_plus_one, ROWS)
    lengths, chances = n.tensor(n.CLASSES * 0 + 5), n.tensor(n.STEP_CHANCES)
    labels = n.STEP_CLASSES.clip(0, 1)
    yield n.function(
        K.ctc_batch_cost,
        labels,
        chances,
        lengths[..., None],
        n.tensor(n.CLASSES.clip(1, 2))[..., None],
    )
    yield K.ctc_label_dense_to_sparse(n.tensor(n.TOKENS), n.tensor(n.CLASSES + 1))
    yield K.ctc_decode(chances, lengths)
    yield K.ctc_decode(chances, lengths, False, 4, 2)
    yield K.ctc_decode(chances, lengths, False, 4, 2, merge_repeated=True)


def values():
    for called in each(K, "backend epsilon floatx image_data_format image_dim_ordering"):
        yield called()
    for called in (K.ones, K.zeros):
        yield called((2, 2))
    yield from (K.arange(1, 7, 2), K.arange(-1), K.eye(3), K.constant(1, shape=(2,)))
    yield from (K.variable(n.TOKENS), K.cast_to_floatx(n.TOKENS), K.print_tensor(ROWS[0]))
    yield from (K.get_value(K.variable(0.5)), K.batch_get_value([K.variable(n.ROWS)]))
    yield from (K.is_variable(K.variable(1)), K.is_placeholder(K.placeholder((2,))))
    yield from (K.is_keras_tensor(n.keras.Input((2,))), K.is_keras_tensor(ROWS))
    yield from (K.normalize_data_format(None), K.has_arg(n.doubled, "x"))
    yield n.then(K.reset_uids(), [K.get_uid("a"), K.get_uid("a")])
    for called in each(K, "set_value update update_add update_sub"):
        yield n.updated(called, n.ROWS, n.OTHER_ROWS)
    yield n.updated(K.moving_average_update, n.ROWS, n.tensor(n.OTHER_ROWS), 0.9)
    yield n.fed(K.square, n.ROWS)


def chance():
    for called in each(K, "random_normal random_uniform truncated_normal"):
        yield n.spread(called((5000,)))
    for called in each(K, "random_bernoulli random_binomial"):
        yield n.spread(called((5000,), 0.3))
    for called in each(K, "random_normal_variable random_uniform_variable"):
        yield n.spread(called((5000,), 1.0, 2.0))
    yield n.spread(K.dropout(K.ones((5000,)), 0.3))
