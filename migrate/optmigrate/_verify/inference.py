"""A file that `convert --inference` wrote, whose weights may be scaled and whose settings differ.

The source is converted once more, with its weights as they are. That is checked as any conversion
is, and the file must predict as it does.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from optmigrate._api.convert import Converter
from optmigrate._api.prepare_source import prepared
from optmigrate._formats.reading import read
from optmigrate._models.examples import are_alike, batch_for
from optmigrate._restore import keras3_files
from optmigrate._saved.options import Options
from optmigrate._urls import Given, location, reported
from optmigrate._verify.report import Verification, judged


def check(
    source: Given,
    converted: Given,
    options: Options,
    run_checks: Callable[[Path, Options], Verification],
) -> Verification:
    exact = replace(options, inference=False)
    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder:
        Converter(exact, force=False).convert(source, twin := Path(folder, "exact.keras"))
        found = run_checks(twin, exact)
        with prepared(read(source), exact) as (_, given):
            ours, theirs = (
                keras3_files.load(
                    read(path), given.custom_objects, compile=False, allow_code=given.allow_code
                )
                for path in (converted, twin)
            )
            batch = batch_for(theirs)
            is_alike = are_alike(ours(batch, training=False), theirs(batch, training=False))
    differences = [] if is_alike else ["it predicts otherwise than the exact conversion"]
    last = judged("for inference", differences, "it predicts as the exact conversion above does")
    return replace(found, converted=reported(location(converted)), checks=(*found.checks, last))
