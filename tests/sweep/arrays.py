"""The fixed inputs of the probes."""

import numpy as np


def uniform(shape, low=-1.0, high=1.0, seed=7):
    return np.asarray(np.random.RandomState(seed).uniform(low, high, shape), "float32")


ROWS, OTHER_ROWS = uniform((4, 3)), uniform((4, 3), seed=8)
STEPS, OTHER_STEPS = uniform((4, 5, 3)), uniform((4, 5, 3), seed=8)
IMAGES, VOLUMES, FILMS = (
    uniform((2, 6, 5, 2)),
    uniform((2, 4, 3, 4, 2)),
    uniform((2, 2, 3, 3, 3, 1)),
)
PHOTOS = uniform((2, 7, 9, 3), 0, 255)
BYTES = PHOTOS.astype("uint8")
EDGES = np.float32([[-20, -6, -3, -2.5, -1, -0.5], [0, 0.5, 1.5, 2.5, 6, 20]])

# A whole row, and rows that are padded behind, in front and within.
TOKENS = np.int32([[3, 1, 4, 1, 5], [2, 6, 0, 0, 0], [0, 0, 5, 3, 5], [1, 0, 2, 2, 0]])
KEPT = TOKENS > 0
PADDED = STEPS * KEPT[..., None]
OTHER_PADDED = OTHER_STEPS * KEPT[::-1, :, None]
EMPTY_ROW = PADDED * np.float32([1, 1, 0, 1])[:, None, None]
PAIRS_KEPT = KEPT[:, :, None] & KEPT[:, None, :]

CHANCES, STEP_CHANCES = uniform((4, 3), 0.05, 0.95), uniform((4, 5, 3), 0.05, 0.95)
CERTAIN = np.float32([[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5], [0, 1, 0]])
CLASSES, OTHER_CLASSES, STEP_CLASSES = np.int32([0, 2, 1, 2]), np.int32([0, 1, 1, 2]), TOKENS % 3
ONE_HOT, STEP_ONE_HOT = (np.eye(3, dtype="float32")[some] for some in (CLASSES, STEP_CLASSES))
WEIGHTS, STEP_WEIGHTS = np.float32([0.5, 0, 1.75, 1]), uniform((4, 5), 0, 2)
SKEWED = uniform((250, 1)) ** 3

WORDS = np.array(["ash", "oak", "ash", "elm", "oak", "ash"])
OTHER_WORDS = np.array([["oak", "oak"], ["yew", "ash"]])
SENTENCES = ["An oak, an Ash!", "the elm's leaf", "", "oak oak yew"]
