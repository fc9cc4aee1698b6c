"""Which of the project's old model files can be converted once, and take a `.keras` name."""

import ast
import shlex
from pathlib import Path

from optmigrate._codemod.optimizers import loaded_models
from optmigrate._codemod.optimizers.loaded_models import Files, file_name, files_named, stem
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import Sign, shown
from optmigrate._codemod.rule import Context
from optmigrate._codemod.source.syntax import argument
from optmigrate._project.saved_files import SavedFile


def need_of_legacy_class(ctx: Context) -> Sign | None:
    """A sign that the project uses a loaded optimizer in a way that the stock classes lack."""
    kinds = (Legacy.API, Legacy.RATE_USED, Training.RATE_CALLBACK)
    return next(filter(None, map(ctx.evidence.find, kinds)), None)


def new_name(literal: str) -> str:
    folder = literal.rstrip("/\\").removesuffix(file_name(literal))
    return f"{folder}{stem(literal)}.keras"


def old_files(ctx: Context, literal: str) -> list[SavedFile]:
    """The files to convert, for a name in the code before or after this rule's edit."""
    subject = stem(literal)
    has_failed = ctx.switches.proof and ctx.switches.proof.held_files == "unconverted"
    if has_failed or subject not in ctx.evidence.subjects(Files.LOADED):
        return []
    files = loaded_models.before_conversion(ctx.values, literal)
    unseen = tuple(map(str, ctx.evidence.subjects(Files.SAVED_UNSEEN)))
    can_be_renamed = subject not in ctx.evidence.subjects(Files.NAME_NEEDED) and all(
        file.release
        and file.release.era
        and file.class_names
        and "Lambda" not in file.class_names  # Keras 3 would not load its code.
        and not file.path.name.endswith(unseen)
        and not _is_keras2(SavedFile(converted(file)))
        for file in files
    )
    return files if can_be_renamed else []


def _is_keras2(file: SavedFile) -> bool:
    return bool(file.release and file.release.era)


def converted(file: SavedFile) -> Path:
    return file.path.with_suffix(".keras")


def stays_stock(ctx: Context, call: ast.Call) -> bool:
    """Whether every file that the call loads is a `.keras` of Keras 3, or is to be made one."""
    names = loaded_models.literal_names(ctx.values, argument(call, 0, "filepath"))

    def is_new(literal: str) -> bool:
        files = files_named(ctx.values, literal) if literal.endswith(".keras") else []
        return bool(files) and all(file.release and not file.release.era for file in files)

    return bool(names) and all(
        is_new(str(name.value)) or old_files(ctx, str(name.value)) for name in names
    )


def convert_command(ctx: Context, file: SavedFile) -> str:
    words = ["optmigrate", "convert", shown(file.path), shown(converted(file))]
    if stem(file.path.name) not in ctx.evidence.subjects(Files.NEEDS_COMPILED):
        words.append("--weights-only")
    elif ctx.target != "auto" or need_of_legacy_class(ctx):
        words += ["--target", "keras" if ctx.target == "keras" else "compat"]
    return shlex.join(words)
