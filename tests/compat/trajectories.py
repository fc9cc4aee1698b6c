"""Prescribed gradients, and the distance between two optimizers' runs on them."""

import numpy as np

CONFIGURATIONS = {
    "SGD": ("SGD", {}),
    "SGD-momentum": ("SGD", {"momentum": 0.9}),
    "SGD-nesterov": ("SGD", {"momentum": 0.9, "nesterov": True}),
    "RMSprop": ("RMSprop", {}),
    "RMSprop-centered": ("RMSprop", {"centered": True}),
    "RMSprop-momentum": ("RMSprop", {"momentum": 0.8}),
    "RMSprop-both": ("RMSprop", {"momentum": 0.8, "centered": True}),
    "Adam": ("Adam", {}),
    "Adam-amsgrad": ("Adam", {"amsgrad": True, "beta_2": 0.9}),
    "Adamax": ("Adamax", {}),
    "Nadam": ("Nadam", {}),
    "Nadam-schedule_decay": ("Nadam", {"schedule_decay": 0.1}),
    "Adagrad": ("Adagrad", {}),
    "Adagrad-from-zero": ("Adagrad", {"initial_accumulator_value": 0.0}),
    "Adadelta": ("Adadelta", {"rho": 0.9}),
    "Ftrl": ("Ftrl", {}),
    "Ftrl-all": (
        "Ftrl",
        {
            "learning_rate_power": -0.25,
            "initial_accumulator_value": 0.3,
            "l1_regularization_strength": 0.01,
            "l2_regularization_strength": 0.02,
            "l2_shrinkage_regularization_strength": 0.03,
            "beta": 0.2,
        },
    ),
}
KINDS = ("dense", "tiny", "sparse", "repeated")
NAMES = ("kernel", "kernel", "embeddings", "embeddings")
"""For a variable of each kind. Off TensorFlow, the name tells which are sparse."""
SHAPE = (8, 3)
PORTABLE_STEPS = 30


def configured(home, label, **more):
    name, options = CONFIGURATIONS[label]
    return getattr(home, name)(0.01, **{"decay": 0.02, **options, **more})


def start(dtype="float32"):
    return np.random.RandomState(0).uniform(-0.01, 0.01, SHAPE).astype(dtype)


def gradients(kind, steps, dtype="float32"):
    """Values and row indices for each step. The last row is never among a sparse kind's."""
    rng = np.random.RandomState(KINDS.index(kind))
    if kind == "sparse":
        rows = np.stack([rng.permutation(SHAPE[0] - 1)[:3] for _ in range(steps)])
    elif kind == "repeated":
        rows = rng.randint(0, SHAPE[0] - 1, (steps, 5))
    else:
        rows = np.tile(np.arange(SHAPE[0]), (steps, 1))
    values = rng.randn(*rows.shape, SHAPE[1]) + 0.5
    return (values * (1e-6 if kind == "tiny" else 1)).astype(dtype), rows


def as_dense(values, rows):
    dense = np.zeros(SHAPE, values.dtype)
    np.add.at(dense, rows, values)
    return dense


def gap(got, want, origin):
    """The largest difference, relative to the furthest that the reference moved."""
    return np.abs(np.asarray(got) - want).max() / np.abs(np.asarray(want) - origin).max()
