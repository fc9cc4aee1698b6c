import os
from typing import Annotated

import typer

from optmigrate._cli import options as shared
from optmigrate._cli.commands import Handover
from optmigrate._cli.console import message
from optmigrate._cli.startup import start_tensorflow

# Everything after the script is the script's.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}


def command(
    target: Annotated[str, typer.Argument(metavar="SCRIPT", help="With -m, a module.")],
    args: shared.ScriptArguments = None,
    module: shared.AsModule = False,
    era: shared.Era = None,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Let load_model run a file's Lambda layers.")
    ] = False,
    keep_tf_keras: Annotated[
        bool, typer.Option("--keep-tf-keras", help="Let `import tf_keras` give the real Keras 2.")
    ] = False,
) -> None:
    """Run untouched Keras 2 training code on Keras 3, with the old maths."""
    from optcatalog.api.libraries import KEEP_TF_KERAS
    from optmigrate._project.program import era_of_program
    from optmigrate._run.program import Program
    from optmigrate._run.variables import set_before_import

    program = Program.find(target, args or [], module=module)
    chosen = era_of_program(program.path, era)
    if era is None:
        message(f"optmigrate: running as code for {chosen.era.spelling}: {chosen.why}.")
    for doubt in chosen.doubts:
        message(f"optmigrate: {doubt}")
    if os.environ.pop("TF_USE_LEGACY_KERAS", None):
        message("optmigrate: ignoring TF_USE_LEGACY_KERAS, in order to run on Keras 3.")
    os.environ.update(set_before_import(program.path))
    if keep_tf_keras:
        os.environ[KEEP_TF_KERAS] = "1"
    start_tensorflow(find_devices=False)

    from optmigrate._run.environment import Environment

    Environment(chosen.era, allow_code).enter()
    raise Handover(program.run)
