"""One file for each command. They import their work inside `command`, to keep `--help` quick."""

from collections.abc import Callable


class Handover(Exception):
    """Ends the command line and runs `program`, clear of its handling of errors and Ctrl-C."""

    def __init__(self, program: Callable[[], None]) -> None:
        self.program = program
