import contextlib
import gc
import json
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from optmigrate._cli import options as shared
from optmigrate._cli import progress
from optmigrate._cli.commands.inspect import row, show_optimizer
from optmigrate._cli.console import message, result, show_error
from optmigrate._cli.startup import start_tensorflow
from optmigrate._errors import OptmigrateError

if TYPE_CHECKING:
    from optmigrate._saved.options import Options
    from optmigrate._saved.report import Conversion


def command(
    source: Annotated[str, typer.Argument(help="A file, a checkpoint, or a folder of them.")],
    destination: Annotated[
        Path,
        typer.Argument(help="A .keras or .weights.h5 file; a folder for a folder.", readable=False),
    ],
    target: Annotated[
        str, typer.Option(metavar="T", help="The optimizer: auto, keras, compat or tf-keras.")
    ] = "auto",
    model: shared.Model = None,
    custom_objects: shared.CustomObjects = None,
    optimizer: shared.Optimizer = None,
    settings: shared.Settings = None,
    names: shared.Names = None,
    objects: shared.Objects = None,
    weights_only: shared.WeightsOnly = False,
    allow_code: shared.AllowCode = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Then check the result against the source.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the destination.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Convert an old model or checkpoint, with its optimizer's state."""
    from optmigrate._api.convert import Converter
    from optmigrate._saved.options import Options, UsersCode
    from optmigrate._saved.report import Conversion

    def prepare(options: Options) -> Options:
        _start(start_xla=verify)
        return shared.with_users_code(options)

    wishes = Options(
        target,
        optimizer=optimizer,
        settings=shared.parse_settings(settings),
        names=shared.load_names(names),
        objects=objects or (),
        weights_only=weights_only,
        allow_code=allow_code,
        code=UsersCode(model, tuple(custom_objects or ())),
    )
    converter = Converter(wishes, force=force, start=_start, prepare=prepare)
    with _undisturbed(), progress.shown("converting") as advance:
        done = converter.convert(source, destination, advance)

    converted = (done,) if isinstance(done, Conversion) else done.converted
    failed = {} if isinstance(done, Conversion) else done.failed
    reports, all_right = [], not failed
    for one in converted:
        reports.append(one.as_json())
        if not as_json:
            _show(one)
        for note in one.notes:
            message(f"note: {note}" if one is done else f"note: {one.source}: {note}")
        if verify:
            all_right &= _verify(one, converter.options, reports[-1], quiet=as_json)
    for error in failed.values():
        show_error(error)
    if as_json:
        whole = (
            reports[0] if isinstance(done, Conversion) else done.as_json() | {"converted": reports}
        )
        result(json.dumps(whole, indent=2))
    elif not isinstance(done, Conversion):
        result(f"Converted {len(converted)} of {len(converted) + len(failed)} sources.")
    if not all_right:
        raise typer.Exit(1 if converted else 2)


def _start(*, start_xla: bool = False) -> None:
    if "keras" not in sys.modules:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # Nothing here needs a GPU, which may be busy.
        # What the import makes is there to stay, so looking for garbage in it is time lost.
        gc.disable()
        start_tensorflow()
        gc.freeze()
        gc.enable()
    start_tensorflow(start_xla=start_xla)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep what the user's code prints out of the result, and clean up when told to stop."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"(keras|tensorflow|tf_keras)\.")
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


def _show(done: "Conversion") -> None:
    result(f"{done.source} -> {done.destination}")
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


def _verify(done: "Conversion", options: "Options", report: dict[str, Any], *, quiet: bool) -> bool:
    from optmigrate._cli.commands.verify import show
    from optmigrate._verify import verify

    try:
        with _undisturbed():
            given = {k: v for k, v in vars(options).items() if k not in ("target", "code")}
            checked = verify(done.source, done.destination, **given)
    except OptmigrateError as error:
        message(f"{done.destination} was written, but could not be verified.")
        show_error(error)
        report["verify"] = None
        return False
    report["verify"] = checked.as_json()
    if not quiet:
        show(checked)
    return checked.ok
