"""A plugin for pytest, which records the tests that fail."""

from __future__ import annotations

from typing import Any

from .record import Record

record: Record | None = None
OPTIONS = ["-p", __name__, "--assert=plain", "-p", "no:cacheprovider"]
"""Plain asserts, since pytest would otherwise compile the tests itself."""


def pytest_runtest_logreport(report: Any) -> None:
    if record and report.failed:
        record.add("failed test", name=report.nodeid, detail=report.longreprtext[-2000:])
