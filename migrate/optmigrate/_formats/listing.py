"""Which format something is in, and which sources a folder holds."""

from dataclasses import dataclass, field
from pathlib import Path

from optmigrate._errors import OptmigrateError, SourceError
from optmigrate._formats.interface import InFolder, Probe, SourceFormat, defined_in
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._urls import Location


def format_of(probe: Probe) -> SourceFormat | None:
    formats = defined_in("optmigrate._formats.sources", "SOURCE")
    return next((one for one in formats if one.recognises(probe)), None)


@dataclass
class Listing:
    """What is below a folder. Hidden files and folders do not count."""

    folder: Location
    sources: list[Location] = field(default_factory=list)
    """What has a model's content, or is named as if it had."""
    packed: list[Location] = field(default_factory=list)
    """Archives and the like, which may hold a model."""
    passed_over: dict[Location, str] = field(default_factory=dict)
    unreadable: dict[Location, OptmigrateError] = field(default_factory=dict)

    def latest_checkpoint_stands_for_it(self) -> bool:
        """Whether the sources are the checkpoints of one manager, or just one checkpoint."""
        # Saver's first format has no index file, so only `checkpoint` leads to it.
        folders = {source.parent for source in self.sources} or {self.folder}
        if len(folders) != 1 or any(source.exists() for source in self.sources):
            return False
        return len(self.sources) == 1 or (folders.pop() / "checkpoint").is_file()


def list_folder(folder: Location, *, but: Location | None = None) -> Listing:
    """Links are followed, unless they lead to a folder that is listed anyway."""
    listing, trees = Listing(folder), [_real(folder)]
    skipped = _real(but) if but is not None else None

    def visit(holder: Location) -> None:
        try:
            entries: list[Location] = sorted(holder.iterdir(), key=lambda entry: entry.name)
            for entry in entries[:1]:
                entry.exists()  # A folder can be listed and yet not entered.
        except OSError as error:
            listing.unreadable[holder] = SourceError(
                f"{holder} cannot be read: {error.strerror}.", "Check its permissions."
            )
            return
        for entry in entries:
            if not entry.name.startswith(".") and _is_to_be_entered(entry, listing):
                enter(entry)

    def enter(entry: Location) -> None:
        real = _real(entry)
        if real == skipped:
            return
        if isinstance(real, Path) and entry.is_symlink():
            if any(real.is_relative_to(t) or Path(t).is_relative_to(real) for t in trees):
                listing.passed_over[entry] = f"it is a link to {real}, which would be listed twice"
                return
            trees.append(real)
        visit(entry)

    visit(folder)
    return listing


def _real(place: Location) -> Location:
    return place.resolve() if isinstance(place, Path) else place


def _is_to_be_entered(entry: Location, listing: Listing) -> bool:
    """Anything but a plain folder is put into the listing, if it belongs there."""
    if entry.suffix == ".index" and not entry.is_dir():
        listing.sources.append(entry.with_name(entry.name.removesuffix(".index")))
        return False
    try:
        probe = Probe(entry)
        if probe.prefix:  # A shard, or a folder that has a checkpoint's name or is its prefix.
            listing.sources += [entry] if (entry / ".index").is_file() else []
            return entry.is_dir()
        source = format_of(probe)
        verdict = source.in_folder(probe) if source else InFolder.IGNORE
        if probe.is_folder and not source:
            return True
        trouble = None if entry.exists() else "it is a link that leads nowhere"
    except Exception as error:  # It cannot be read, or is a damaged zip.
        if isinstance(error, PermissionError) and _is_folder(entry):
            return True
        verdict, trouble = InFolder.IGNORE, f"it cannot be read ({error})"
    if verdict is InFolder.CONVERT or entry.suffix in MODEL_SUFFIXES:
        listing.sources.append(entry)
    elif verdict is InFolder.MENTION:
        listing.packed.append(entry)
        listing.passed_over[entry] = "it is packed; if it holds a model, give it as the source"
    elif trouble:
        listing.passed_over[entry] = trouble
    return False


def _is_folder(entry: Location) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
