"""Every rule's example is what the codemod does, and the manual says what the rules say."""

import json
import random
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from optmigrate._cli import build_app
from optmigrate._codemod import engine
from optmigrate._codemod.explanation import example, explain
from optmigrate._codemod.rules import all_rules
from optmigrate._project.settings import Proof, Settings

UNDER_PORT = {
    "OM306": {},
    "OM309": {"for_models": frozenset({"trainable_at_compile"})},
    "OM310": {},
    "OM311": {"for_layers": frozenset({"batch_normalization"})},
    "OM405": {"backend": "jax"},
}
DOCS = Path(__file__).parents[3] / "docs"


def page_of_rules():
    rows = [
        f"| {rule.code} | {rule.title} | {'edits' if rule.edits else 'reports'} |"
        for rule in all_rules().values()
    ]
    parts = [
        "# The rules of `optmigrate rewrite`",
        "`optmigrate explain CODE` prints one section of this page. [rewrite.md](rewrite.md) says "
        "how to\nselect and suppress rules.",
        "\n".join(["| Code | Subject | The rule |", "|---|---|---|", *rows]),
        *map(explain, all_rules().values()),
    ]
    return "\n\n".join(parts) + "\n"


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_the_example_of_a_rule_is_what_happens(rewrite, rewrite_whole, project, rule):
    held = {"old.h5": (DOCS.parent / "fixtures/tf210/deep.h5").read_bytes()}
    files = {"train.py": example(rule.before), **(held if rule.code == "OM506" else {})}
    proof = Proof(frozenset([project / "train.py"]), **UNDER_PORT.get(rule.code, {}))
    if rule.code == "OM305":
        result = rewrite_whole(files)
    else:
        result = rewrite(files, proof=proof if rule.code in UNDER_PORT else None)
    if rule.edits:
        assert result.text == example(rule.after)
    else:
        told = [f.code for f in result.findings if f.action == "manual" or f.code == rule.code]
        assert set(told) == {rule.code}
        assert not result.changed
        compile(example(rule.after), "after", "exec")


def test_the_order_of_the_rules_changes_neither_edits_nor_findings(project, monkeypatch):
    examples = [example(rule.before) for rule in all_rules().values() if rule.edits]
    scripts = sorted((DOCS.parent / "tests/surface").glob("*/*.py"))[::4]
    texts = ["".join(examples), *(script.read_text() for script in scripts)]
    files = {project / f"s{n}.py": text.encode() for n, text in enumerate(texts)}
    expected = engine.rewrite([*files], Settings(), files)
    assert len({finding.code for finding in expected[0].findings}) > 10
    rules = list(all_rules().items())
    for order in (rules[::-1], *(random.Random(n).sample(rules, len(rules)) for n in range(3))):
        monkeypatch.setattr(engine, "all_rules", lambda order=order: dict(order))
        assert engine.rewrite([*files], Settings(), files) == expected


def test_the_page_of_rules_agrees_with_the_rules():
    advice = "Write it again: python -m tests.migrate.codemod.test_rules_and_docs"
    assert (DOCS / "rules.md").read_text("utf-8") == page_of_rules(), advice


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / "rewrite.md").read_text("utf-8"), re.S)


def test_the_manual_shows_what_the_command_prints_and_writes(project, monkeypatch):
    monkeypatch.chdir(project)
    before, after = blocks("python")[:2]
    Path("train.py").write_text(before)

    def run(line):
        return CliRunner().invoke(build_app(), line, catch_exceptions=False).stdout

    [session] = blocks("console")
    line, _, printed = session.partition("\n")
    assert run(line.removeprefix("$ optmigrate ")) == printed
    report, [shown] = json.loads(run("rewrite --json .")), map(json.loads, blocks("json"))
    assert shown == {**report, "findings": report["findings"][-1:]}
    run("rewrite --write .")
    assert Path("train.py").read_text() == after
    Path("pyproject.toml").write_text(*blocks("toml"))
    assert "as stated" in run("rewrite .")


def test_the_manual_names_every_option():
    options = set(
        re.findall(r"--[a-z-]+", CliRunner().invoke(build_app(), "rewrite --help").stdout)
    )
    assert options - {"--help"} <= set(re.findall(r"--[a-z-]+", (DOCS / "rewrite.md").read_text()))


if __name__ == "__main__":
    (DOCS / "rules.md").write_text(page_of_rules(), "utf-8")
