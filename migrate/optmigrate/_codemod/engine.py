"""Run the rules over a project, on all cores."""

import gc
import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from optmigrate._codemod.api.ports import load_catalog
from optmigrate._codemod.resolve.layout import Interface, Layout, neighbours, reachable
from optmigrate._codemod.shard import Job, Outcome, Shard
from optmigrate._project.files import find_context, project_root
from optmigrate._project.saved_files import forget_folders
from optmigrate._project.settings import Settings

_BYTES_PER_PROCESS = 400_000  # About what is analysed in the time that a process takes to start.
_shard: Shard

Broadcast = Callable[[str, Sequence[Any]], list[Any]]


def _start(settings: Settings) -> None:
    global _shard
    _shard = Shard(settings)
    gc.disable()


def _call(method: str, argument: Any) -> Any:
    return getattr(_shard, method)(argument)


def _size(job: Job) -> int:
    try:
        return job.path.stat().st_size if job.data is None else len(job.data)
    except OSError:
        return 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _deal(jobs: Sequence[Job], count: int) -> list[list[Job]]:
    """The largest file first, each to the process that has the fewest bytes so far."""
    hands: list[list[Job]] = [[] for _ in range(count)]
    loads = [0] * count
    for job in sorted(jobs, key=_size, reverse=True):
        least = loads.index(min(loads))
        hands[least].append(job)
        loads[least] += _size(job)
    return hands


def rewrite(
    targets: Sequence[Job], settings: Settings, *, processes: int | None = None
) -> list[Outcome]:
    """What the rules make of each target. Nothing is written."""
    forget_folders()
    roots = {folder: project_root(folder) for folder in {job.path.parent for job in targets}}
    loose = {folder for folder, root in roots.items() if root is None}
    context = find_context(set(filter(None, roots.values())), settings.exclude)
    others = sorted(context - {job.path for job in targets})
    jobs = [*targets, *(Job(path, rewrite=False) for path in others)]
    count = processes or max(1, min(_cores(), sum(map(_size, jobs)) // _BYTES_PER_PROCESS))
    with ExitStack() as stack:
        if gc.isenabled():
            gc.disable()  # The trees live to the end, and scanning them takes as long as parsing.
            stack.callback(gc.enable)
        if count == 1:
            shard = Shard(settings)
            return _run(
                jobs, loose, 1, lambda method, arguments: [getattr(shard, method)(arguments[0])]
            )
        pools = [
            stack.enter_context(ProcessPoolExecutor(1, initializer=_start, initargs=(settings,)))
            for _ in range(count)
        ]

        def broadcast(method: str, arguments: Sequence[Any]) -> list[Any]:
            futures = [
                pool.submit(_call, method, a) for pool, a in zip(pools, arguments, strict=True)
            ]
            for pool in pools:  # Something to do while waiting for the others.
                pool.submit(load_catalog)
            return [future.result() for future in futures]

        return _run(jobs, loose, count, broadcast)


def _run(jobs: Sequence[Job], loose: set[Path], count: int, broadcast: Broadcast) -> list[Outcome]:
    interfaces: dict[Path, Interface] = {}
    seen, targets = {job.path for job in jobs}, [job.path for job in jobs if job.rewrite]
    while jobs:
        new = {
            path: face
            for part in broadcast("read", _deal(jobs, count))
            for path, face in part.items()
        }
        interfaces |= new
        # Outside any project, a script's imports are all that shows what belongs with it.
        imports = defaultdict[Path, set[str]](set)
        for path in new:
            imports[path.parent] |= new[path].imports
        wanted = {
            file
            for folder in loose & imports.keys()
            for file in neighbours(folder, imports[folder])
        }
        jobs = [Job(path, rewrite=False) for path in sorted(wanted - seen)]
        seen |= wanted
        loose |= {job.path.parent for job in jobs}
    layout = Layout(interfaces)
    surveys = broadcast("survey", [pickle.dumps(layout)] * count)
    outcomes = [outcome for part in broadcast("rewrite", [surveys] * count) for outcome in part]
    # An unreadable file that a target imports may hold what decides the target's edits.
    needed = reachable(targets, layout.imported)
    return sorted((o for o in outcomes if o.path in needed), key=lambda outcome: outcome.path)
