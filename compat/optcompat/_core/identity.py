"""Recognising a variable again after saving and loading, without relying on its position."""

import hashlib
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from optcompat._backend import engine
from optcompat._rule import Variable

_SAMPLE_SIZE = 65536


@dataclass(frozen=True)
class Identity:
    """A variable's name, and a digest of its values.

    The name alone will not do: `dense` is `dense_2` when the model is built a second time. But
    weights are saved with their slots, so on loading a variable holds the values that it had.
    """

    name: str
    shape: tuple[int, ...]
    digest: str
    trainable: bool

    @classmethod
    def of(cls, variable: Variable) -> "Identity":
        shape = tuple(int(size) for size in variable.shape)
        rows = _SAMPLE_SIZE // max(math.prod(shape[1:]), 1) + 1
        sample = np.real(np.atleast_1d(engine.to_numpy(variable))[:rows]).astype("<f4").tobytes()
        digest = hashlib.blake2b(sample, digest_size=8).hexdigest()
        return cls(engine.name_of(variable), shape, digest, bool(engine.owner(variable).trainable))


_FROM_SUREST: tuple[Callable[[Identity], Hashable], ...] = (
    lambda identity: (identity.shape, identity.digest, identity.name),
    lambda identity: (identity.shape, identity.digest),
    lambda identity: (identity.shape, identity.name),
)


def match(live: Sequence[Identity], saved: Sequence[Identity]) -> dict[int, int]:
    """The index in `saved` for each index in `live` that has one. Equals pair up in order."""
    found: dict[int, int] = {}
    for signature in _FROM_SUREST:
        taken = set(found.values())
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, identity in enumerate(saved):
            if index not in taken:
                waiting[signature(identity)].append(index)
        for index, identity in enumerate(live):
            if index not in found and (candidates := waiting[signature(identity)]):
                found[index] = candidates.popleft()
    return found
