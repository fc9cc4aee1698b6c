"""`%load_ext optmigrate`."""

from pathlib import Path

from optmigrate._cli.console import message
from optmigrate._project.program import era_of_program
from optmigrate._run.install import install


def install_for_folder() -> None:
    chosen = era_of_program(Path.cwd(), None)
    install(chosen.era.spelling)
    message(
        f"optmigrate: running as code for {chosen.era.spelling}: {chosen.why.partition(';')[0]}. "
        'For another, restart and call `optmigrate.install("keras2.2")` or the like.'
    )
