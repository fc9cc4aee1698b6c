"""Starting a script or module the way `python` does."""

import builtins
import os
import runpy
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, TracebackType

from optmigrate._errors import UsageError
from optmigrate._project.program import path_of_module

# What the interpreter itself calls. runpy's public functions take `__main__` away again before
# threads and exit handlers have finished.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]

_TF1_NOTE = (
    "optmigrate: this program is in TF1 graph mode, where Keras's optimizers work and its models "
    "do not. `optmigrate rewrite` lists what has to change."
)


@dataclass(frozen=True)
class Program:
    target: str
    args: Sequence[str]
    is_module: bool

    @classmethod
    def find(cls, target: str, args: Sequence[str], *, module: bool) -> "Program":
        package = target.partition(".")[0]
        if not module and not Path(target).exists():
            raise UsageError(
                f"{target} does not exist.", "Give the path of a script, or -m and a module."
            )
        if module and not (package and (PathFinder.find_spec(package, [""]) or find_spec(package))):
            raise UsageError(
                f"No module named {target}.", "Run from the folder that holds it, or install it."
            )
        return cls(target, args, module)

    @property
    def path(self) -> Path:
        return path_of_module(self.target) if self.is_module else Path(self.target)

    def run(self) -> None:
        """Exceptions leave through the interpreter, so that the exit status is Python's own."""
        sys.argv = [self.target, *self.args]
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__builtins__=builtins)
        try:
            if self.is_module:
                _put_first_on_path(os.getcwd())
                _run_as_main(self.target)
            elif Path(self.target).is_dir() or zipfile.is_zipfile(self.target):
                _put_first_on_path(os.path.abspath(self.target))
                _run_as_main("__main__", alter_argv=False)
            else:
                self._run_script(main)
        except SystemExit:
            raise
        except BaseException as error:
            if _is_in_graph_mode():
                error.add_note(_TF1_NOTE)
            _hide_our_frames()
            raise

    def _run_script(self, main: ModuleType) -> None:
        path = os.path.abspath(self.target)
        _put_first_on_path(os.path.dirname(os.path.realpath(path)))
        loader = SourceFileLoader("__main__", path)
        vars(main).update(__file__=path, __cached__=None, __loader__=loader)
        loader = SourceFileLoader("__main__", path)
        try:
            code = loader.source_to_code(loader.get_data(path), path)
        except SyntaxError as error:
            raise error.with_traceback(None) from None
        exec(code, vars(main))


def _put_first_on_path(folder: str) -> None:
    if not sys.flags.safe_path:
        # Python put the launcher's folder first, unless an import has since moved it.
        launcher = os.path.dirname(os.path.realpath(sys.orig_argv[1])) if sys.orig_argv[1:] else ""
        for entry in (launcher, os.getcwd()):
            if entry in sys.path[:2]:
                sys.path.remove(entry)
                break
        sys.path.insert(0, folder)


def _is_in_graph_mode() -> bool:
    tf = sys.modules.get("tensorflow")
    return bool(tf and not tf.compat.v1.executing_eagerly_outside_functions())


def _hide_our_frames() -> None:
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        start = trace
        while trace is not None:
            module = trace.tb_frame.f_globals.get("__name__")
            if module in (__name__, "runpy"):
                start = trace.tb_next
            trace = trace.tb_next
        show(kind, error.with_traceback(start), start)

    sys.excepthook = hook
