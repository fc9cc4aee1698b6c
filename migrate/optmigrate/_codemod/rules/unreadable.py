import re

from optmigrate._codemod.rule import Context, Finding, RewriteRule
from optmigrate._codemod.source.script import UnreadableError


def finding(error: UnreadableError, cell: int | None = None) -> Finding:
    what = "cell" if cell else "file"
    remedy = f"Mend the {what} and run again, or add it to `exclude` in [tool.optmigrate]."
    if cell:
        remedy = "Mend the cell and run again; the other cells were dealt with."
    return Finding(
        RULE.code,
        "manual",
        f"this {what} is left as it is: {error.reason}",
        (remedy,),
        cell,
        error.line,
    )


def check(ctx: Context) -> None:
    source = ctx.module.source
    for segment, error in source.skipped:
        text = source.text[segment.start : segment.end]
        # Notebooks often hold half-written cells. Only one that may matter here needs a person.
        if re.search(r"(?i)keras|optimi[sz]er|compile|\blr\b|load_|Checkpoint", text):
            ctx.findings.append(finding(error, segment.cell))


RULE = RewriteRule(
    "OM900",
    "Files that cannot be read",
    """A file that is not valid Python 3 or not a notebook, or whose encoding is wrong, is left as
    it is and named. The other files are still rewritten, as are the other cells of a notebook.
    A file that was not asked for is named too, if one that was imports it.""",
    before="""
    print "training"
    """,
    after="""
    print("training")
    """,
    check=check,
    edits=False,
    after_porting=True,
    guard=True,
)
