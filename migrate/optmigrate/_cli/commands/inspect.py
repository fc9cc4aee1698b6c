import json
from typing import TYPE_CHECKING, Annotated

import typer

from optmigrate._cli.console import line, message, result
from optmigrate._cli.options import Json
from optmigrate._cli.startup import garbage_kept, start_tensorflow
from optmigrate._cli.summaries import row, show_optimizer

if TYPE_CHECKING:
    from optmigrate._api.inspect import Inspection


def command(
    source: Annotated[str, typer.Argument(help="A file, a folder, or a checkpoint's prefix.")],
    tensors: Annotated[bool, typer.Option("--tensors", help="List every array.")] = False,
    as_json: Json = False,
) -> None:
    """Say what a saved model or checkpoint holds."""
    from optmigrate._api.inspect import summary_of
    from optmigrate._formats.reading import read

    with garbage_kept():
        saved = read(source, lambda: start_tensorflow(find_devices=False))
    found = summary_of(saved, tensors=tensors)
    if as_json:
        fields = found.as_json()
        result(json.dumps({k: v for k, v in fields.items() if tensors or k != "tensors"}, indent=2))
        return
    _show(found)
    for tensor in found.tensors:
        line(f"  {tensor.name}  {tensor.shape} {tensor.dtype}  {tensor.role}")
    for note in found.notes:
        message(f"note: {note}")


def _show(found: "Inspection") -> None:
    line(str(found.path))
    version = f", Keras {found.keras_version}" if found.keras_version else ""
    ported = " (already Keras 3)" if found.keras3 else ""
    row("format", f"{' in '.join((found.format, *found.inside[::-1]))}{version}{ported}")
    if found.era:
        row("saved as", f"code for {found.era}")
    row("architecture", found.architecture or "none")
    if found.objects:
        row("objects", ", ".join(found.objects))
    row("weights", f"{found.weights:,} arrays, {found.parameters:,} values")
    for optimizer in found.optimizers:
        name = optimizer.class_name or " or ".join(optimizer.candidates) or "unnamed"
        row("optimizer", f"{name} ({optimizer.family}) at `{optimizer.path}`")
        show_optimizer(optimizer)
    if not found.optimizers:
        row("optimizer", "none")
