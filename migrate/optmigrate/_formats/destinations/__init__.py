"""One package for each format that is written."""

from optmigrate._formats.interface import DestinationFormat, defined_in
from optmigrate._saved.options import Options


def destination_for(options: Options) -> DestinationFormat:
    known = {t: one for one in defined_in(__name__, "DESTINATION") for t in one.targets}
    options.check(list(known))
    return known[options.target]
