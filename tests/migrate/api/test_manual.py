"""docs/convert.md: its examples run, and it lists what the code has."""

import re
import shlex
import sys

from optmigrate._saved import limits
from tests.migrate.support import FIXTURES, ROOT, cli

PAGE = (ROOT / "docs/convert.md").read_text("utf-8")


def test_the_examples_print_what_they_show(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S):
        if kind == "python":
            exec(block, {})
            (tmp_path / "net.py").write_text(block)
            continue
        for example in block.split("$ optmigrate ")[1:]:
            command, *shown = example.splitlines()
            done = cli(*shlex.split(command))
            assert done.status == 0
            assert set(shown) <= set((done.out + done.err).splitlines())


def test_every_option_is_listed():
    options = set(re.findall(r"^  (--[\w-]+)", cli("convert", "--help").out, re.M)) - {"--help"}
    assert len(options) > 10
    assert [option for option in options if f"| `{option}" not in PAGE] == []


def test_the_limits_are_those_of_the_code():
    for text in (
        f"{limits.EXPANSION} times the file's size, plus {limits.ALLOWANCE >> 20} MB",
        f"plus {limits.SPARE_WEIGHTS // 10**6} million",
        f"| {limits.CONFIG_BYTES >> 20} MB",
        f"| {limits.CONFIG_DEPTH} levels",
        f"| {limits.ARCHIVE_MEMBERS:,} |",
        f"| {limits.ARCHIVE_DEPTH} |",
    ):
        assert text in PAGE
