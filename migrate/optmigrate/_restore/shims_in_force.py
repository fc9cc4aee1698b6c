"""Which of optcompat's shims are on in this process."""

from optcompat._shims import current, switched_on
from optmigrate._saved.stamp import Stamp


def stamp_in_force() -> Stamp:
    installation = current()
    return Stamp(installation.era, frozenset(switched_on())) if installation else Stamp()
