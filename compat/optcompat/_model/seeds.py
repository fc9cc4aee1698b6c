"""Random numbers that follow the program's own seeding, and use up none of its numbers."""

import hashlib
import random
from typing import Any

import numpy as np

from optcompat._backend import ON_TENSORFLOW


def from_numpy() -> random.Random:
    """A generator that repeats after `np.random.seed`, and is another one at each call."""
    state: Any = np.random.get_state(legacy=False)
    words, position = state["state"]["key"], state["state"]["pos"]
    seed = hashlib.sha256(words.tobytes() + position.to_bytes(2)).digest()
    # The Mersenne Twister never again reads the low 31 bits of a first word that it has passed.
    # They count the calls here, and seeding starts that count afresh.
    words[0] = (int(words[0]) & 0x80000000) | ((int(words[0]) + 1) & 0x7FFFFFFF)
    if position:
        np.random.set_state(state)
    return random.Random(seed)


class FromTensorFlow:
    """A generator that starts again at each `tf.random.set_seed`."""

    def __init__(self) -> None:
        self._seeding: object = None
        self._generator = random.Random()

    def get(self) -> random.Random | None:
        """None until TensorFlow is seeded."""
        if not ON_TENSORFLOW:
            return None
        from optcompat._keras import optional

        seed, seeding = optional.global_seed()
        if seed is None:
            return None
        if seeding is not self._seeding:
            self._seeding, self._generator = seeding, random.Random(int(seed))
        return self._generator
