"""TensorFlow's checkpoints: those with a graph of objects, and those of the TF1 `Saver`."""

from pathlib import Path

from optmigrate._formats.interface import Probe, Source
from optmigrate._formats.parsing import bundle, object_graph, saver
from optmigrate._formats.sources import backup
from optmigrate._saved.state import SavedState


def read(probe: Probe) -> SavedState:
    assert isinstance(probe.prefix, Path)
    opened = bundle.open_bundle(probe.prefix, probe.scratch)
    if bundle.GRAPH_KEY not in opened.tensors:
        return saver.read(opened)
    return backup.with_position(object_graph.read(opened)[0])


SOURCE = Source(lambda probe: probe.prefix, read, needs_tensorflow=True)
