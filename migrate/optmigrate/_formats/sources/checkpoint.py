"""TensorFlow's checkpoints: those with a graph of objects, and those of the TF1 `Saver`."""

from optmigrate._formats.interface import Probe, Source
from optmigrate._formats.parsing import bundle, object_graph, saver
from optmigrate._saved.state import SavedState


def read(probe: Probe) -> SavedState:
    assert probe.prefix
    opened = bundle.open_bundle(probe.prefix)
    return (
        object_graph.read(opened)[0] if bundle.GRAPH_KEY in opened.tensors else saver.read(opened)
    )


SOURCE = Source(lambda probe: probe.prefix, read, needs_tensorflow=True)
