"""`optmigrate explain`."""

from typing import Annotated

import typer

from optmigrate._cli import console
from optmigrate._errors import UsageError


def command(
    code: Annotated[
        str | None, typer.Argument(help="A rule's code; leave out to list them.")
    ] = None,
) -> None:
    """Say what a rule of `rewrite` does and why, with an example."""
    from optmigrate._codemod.explanation import explain
    from optmigrate._codemod.rules import all_rules

    rules = all_rules()
    if code is None:
        for rule in rules.values():
            console.result(f"{rule.code}  {rule.title}")
    elif code.upper() in rules:
        console.result(explain(rules[code.upper()]))
    else:
        raise UsageError(f"No rule has the code `{code}`.", f"The codes are {', '.join(rules)}.")
