"""The command line. Each file in `commands/` defines one `command`, named after the file."""

import contextlib
import importlib
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator

import typer

import optcompat_startup
from optmigrate._cli import commands
from optmigrate._cli.console import show_error
from optmigrate._errors import OptmigrateError


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def optmigrate() -> None:
        """Move Keras 2 optimizers, checkpoints and scripts to Keras 3, with the same maths."""

    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        settings = getattr(module, "CONTEXT_SETTINGS", None)
        app.command(found.name, context_settings=settings)(module.command)
    return app


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A kill or a closed terminal unwinds as Ctrl-C does, unless `nohup` says to ignore it."""
    may_set_handlers = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP") if may_set_handlers else ():
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def main() -> None:
    os.environ.pop(optcompat_startup.VARIABLE, None)  # A command chooses its own era.
    try:
        with _stopping_cleanly():
            build_app()(prog_name="optmigrate")
    except commands.Handover as handover:
        program = handover.program
    except OptmigrateError as error:
        show_error(error)
        sys.exit(2)
    program()
