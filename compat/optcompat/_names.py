"""Variables' names, by which legacy code picks those to decay or to train."""

import re

# Keras 3 puts a Sequential's name before those of its layers; Keras 2 did not.
_SEQUENTIAL_SCOPE = re.compile(r"(?:^|(?<=/))sequential(?:_\d+)?/(?=.*/)")


def as_in_keras2(path: str) -> str:
    return _SEQUENTIAL_SCOPE.sub("", path)
