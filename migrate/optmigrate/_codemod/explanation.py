"""A rule in words, for `optmigrate explain` and for the page of rules."""

import textwrap

from optmigrate._codemod.rule import RewriteRule


def example(text: str) -> str:
    return textwrap.dedent(text).lstrip("\n")


def explain(rule: RewriteRule) -> str:
    """Markdown that also reads well in a terminal."""
    why = textwrap.fill(" ".join(rule.why.split()), 100, break_on_hyphens=False)
    after = "After" if rule.edits else "After, by hand"
    return (
        f"## {rule.code}: {rule.title}\n\n{why}\n\n"
        f"Before:\n\n```python\n{example(rule.before)}```\n\n"
        f"{after}:\n\n```python\n{example(rule.after)}```"
    )
