import contextlib
import gc
import json
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from optmigrate._cli import options as shared
from optmigrate._cli import progress
from optmigrate._cli.console import line, message, result, show_error
from optmigrate._cli.startup import garbage_kept, start_tensorflow
from optmigrate._cli.summaries import row, show_optimizer
from optmigrate._errors import OptmigrateError
from optmigrate._saved.options import Options

if TYPE_CHECKING:
    from optmigrate._saved.report import Conversion, FolderConversion


@shared.with_source_options
def command(
    *,
    source: Annotated[str, typer.Argument(help="A file, a checkpoint, an archive, or a folder.")],
    destination: Annotated[
        str, typer.Argument(help="A .keras or .weights.h5 file; a folder for a folder.")
    ],
    target: Annotated[
        str, typer.Option(metavar="T", help="The optimizer: auto, keras, compat or tf-keras.")
    ] = "auto",
    options: Options,
    verify: Annotated[
        bool, typer.Option("--verify", help="Then check the result against the source.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the destination.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Convert an old model or checkpoint, with its optimizer's state."""
    from optmigrate._api.convert import Converter
    from optmigrate._saved.report import Conversion, FolderConversion

    options = replace(options, target=target)
    out = sys.stdout

    def show(one: Conversion, about: str) -> None:
        with contextlib.redirect_stdout(out):
            if not as_json:
                _show(one)
        for note in one.notes:
            message(f"note: {about}{note}")

    # A folder's results are shown as they come, so that an interrupted run loses no note.
    converter = Converter(
        options, force=force, start=_start, each=lambda one: show(one, f"{one.source}: ")
    )
    with _undisturbed(), progress.shown("converting") as advance:
        done = converter.convert(source, destination, advance)

    report, all_right = done.as_json(), True
    if isinstance(done, Conversion):
        show(done, "")
        written = [(done.source, done.destination, report)]
    else:
        pairs = zip(done.converted, report["converted"], strict=True)
        written = [(one.source, one.destination, fields) for one, fields in pairs]
        written += [(old, new, {}) for old, new in done.up_to_date.items()]
    for old, new, fields in written if verify else ():
        all_right &= _verify(old, new, options, fields, quiet=as_json)
    if isinstance(done, FolderConversion):
        _show_folder(done, quiet=as_json)
        all_right &= not done.failed
    if as_json:
        result(json.dumps(report, indent=2))
    if not all_right:
        raise typer.Exit(1 if written else 2)


def _show_folder(done: "FolderConversion", *, quiet: bool) -> None:
    for place, why in done.passed_over.items():
        message(f"note: Passed over {place}: {why}.")
    for error in done.failed.values():
        show_error(error)
    finished = len(done.converted) + len(done.up_to_date)
    more = {"by an earlier run": done.up_to_date, "more passed over": done.passed_over}
    details = ", ".join(f"{len(found)} {what}" for what, found in more.items() if found)
    if not quiet:
        total = finished + len(done.failed)
        line(f"Converted {finished} of {total} sources{f' ({details})' if details else ''}.")


def _start(*, start_xla: bool = False) -> None:
    if "keras" not in sys.modules:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # Nothing here needs a GPU, which may be busy.
        with garbage_kept():
            start_tensorflow(for_checks=True)
            gc.freeze()
    start_tensorflow(start_xla=start_xla)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep what the user's code prints out of the result."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"(keras|tensorflow|tf_keras)\.")
        yield


def _show(done: "Conversion") -> None:
    line(f"{done.source} -> {done.destination}")
    row("weights", f"{done.weights:,} arrays")
    if done.optimizer_class:
        row("optimizer", f"{done.optimizer_class}, since {done.reason}")
    else:
        row("optimizer", "none")
    for optimizer in done.optimizers:
        show_optimizer(optimizer)
    for name, listed in (("loss", done.losses), ("metrics", done.metrics)):
        if listed:
            row(name, ", ".join(listed))
    if done.left_behind:
        reasons = "; ".join(dict.fromkeys(done.left_behind.values()))
        row("left behind", f"{len(done.left_behind):,} arrays: {reasons}")


def _verify(
    source: Path | str, new: Path | str, options: Options, report: dict[str, Any], *, quiet: bool
) -> bool:
    _start(start_xla=True)
    from optmigrate._cli.commands.verify import show
    from optmigrate._verify.checks import VerifyOptions, run_checks

    try:
        with _undisturbed():
            checked = run_checks(source, new, options, VerifyOptions())
    except OptmigrateError as error:
        message(f"{new} was written, but could not be verified.")
        show_error(error)
        report["verify"] = None
        return False
    report["verify"] = checked.as_json()
    if not quiet:
        show(checked)
    return checked.ok
