"""TensorFlow's checkpoints: those with a graph of objects, and those of the TF1 `Saver`."""

from pathlib import Path

from optmigrate._formats.interface import Probe, SourceFormat
from optmigrate._formats.parsing import bundle, object_graph, saver
from optmigrate._formats.sources import backup, keras_zip
from optmigrate._saved.state import SavedState


def read(probe: Probe) -> SavedState:
    assert isinstance(probe.prefix, Path)
    opened = bundle.open_bundle(probe.prefix, probe.scratch)
    if bundle.GRAPH_KEY not in opened.tensors:
        return saver.read(opened)
    saved, folder = object_graph.read(opened)[0], Probe(probe.prefix.parent.parent)
    # optmigrate 0.1 left the variables of a model's folder as Keras 3 exports them: in one list.
    if (
        not saved.stamp
        and probe.prefix.match("variables/variables")
        and keras_zip.recognises(folder)
    ):
        return keras_zip.read(folder)
    return backup.with_position(saved)


SOURCE = SourceFormat(lambda probe: probe.prefix, read, needs_tensorflow=True)
