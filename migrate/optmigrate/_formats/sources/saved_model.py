"""SavedModel folders: an object checkpoint, and Keras's configs in one of two places."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from optmigrate._errors import SourceError
from optmigrate._formats.interface import Probe, SourceFormat
from optmigrate._formats.parsing import non_models, object_graph, saved_model_vocabularies, saver
from optmigrate._formats.parsing.bundle import GRAPH_KEY, open_bundle
from optmigrate._formats.parsing.saved_folder import GRAPH, METADATA, has_saved_model
from optmigrate._formats.sources import keras_zip, unfinished_save
from optmigrate._saved import configs
from optmigrate._saved.state import Family, Format, SavedOptimizer, SavedState
from optmigrate._saved.traces import Traces


def recognises(probe: Probe) -> bool:
    """Keras 3's own files take precedence, if they were saved together with the graph."""
    if not (probe.is_folder and has_saved_model(probe.place)):
        return False
    return not (keras_zip.recognises(probe) or unfinished_save.recognises(probe))


def read(probe: Probe) -> SavedState:
    folder = probe.path
    prefix = folder / "variables" / "variables"
    if not prefix.with_suffix(".index").is_file():
        raise SourceError(
            f"{folder} has no variables/variables.index, so it holds no weights.",
            "Copy the whole SavedModel folder.",
        )
    bundle = open_bundle(prefix, probe.scratch)
    files = (*bundle.files, *(folder / n for n in (GRAPH, METADATA) if (folder / n).exists()))
    if GRAPH_KEY not in bundle.tensors:  # Exported from a TensorFlow 1 session.
        return replace(saver.read(bundle), path=folder, files=files)
    saved, nodes = object_graph.read(bundle)
    metadata = {
        number: configs.parse(folder, "Keras metadata", text)
        for number, text in _metadata(folder).items()
    }
    for number, entry in metadata.items():
        nodes[number].name = entry.get("name")
    root = metadata.get(0, {})
    model_config = _model_config(root)
    saved_model_vocabularies.put_into(model_config, folder / GRAPH, nodes, bundle)
    version, training_config = root.get("keras_version"), root.get("training_config")
    optimizers = {optimizer.path: optimizer for optimizer in saved.optimizers}
    if described := configs.optimizer_in(training_config, version):
        optimizers["optimizer"] = _merged(described, optimizers.get("optimizer"))
    return replace(
        saved,
        path=folder,
        format=Format.SAVED_MODEL,
        files=files,
        keras_version=version,
        model_config=model_config,
        training_config=training_config,
        optimizers=tuple(optimizers.values()),
        traces=partial(_traces, folder / GRAPH) if (folder / GRAPH).is_file() else None,
    )


def _traces(file: Path) -> Traces:
    from optmigrate._formats.parsing.traced_layers import Graph

    return Graph(file)


def _metadata(folder: Path) -> dict[int, str]:
    """Node number -> JSON. Up to TensorFlow 2.4 it lay in the graph itself."""
    if (folder / METADATA).is_file():
        non_models.refuse(folder / METADATA)
        from tensorflow.python.keras.protobuf.saved_metadata_pb2 import SavedMetadata

        entries = SavedMetadata.FromString((folder / METADATA).read_bytes()).nodes
        return {entry.node_id: entry.metadata for entry in entries if entry.metadata}
    if not (folder / GRAPH).is_file():
        return {}
    non_models.refuse(folder / GRAPH)
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = SavedModel.FromString((folder / GRAPH).read_bytes()).meta_graphs[0].object_graph_def
    texts = (node.user_object.metadata for node in graph.nodes)
    return {number: text for number, text in enumerate(texts) if text}


def _model_config(root: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """A subclassed model without `get_config` leaves only its class's name."""
    nested = root.get("model_config", {})
    config = root.get("config") or nested.get("config")
    if not config:
        return None
    kept = {k: v for k, v in root.items() if k not in ("model_config", "training_config")}
    return {**kept, "config": config}


def _merged(described: SavedOptimizer, state: SavedOptimizer | None) -> SavedOptimizer:
    if state is None:
        return described
    scale = described.loss_scale
    if scale and state.loss_scale:
        now = state.loss_scale
        scale = replace(scale, current_scale=now.current_scale, good_steps=now.good_steps)
    return replace(
        state,
        family=Family.NEW if state.family is Family.NEW else described.family,
        class_name=described.class_name,
        candidates=(),
        settings=described.settings,
        has_config=True,
        loss_scale=scale,
        notes=(*described.notes, *state.notes),
    )


SOURCE = SourceFormat(recognises, read, needs_tensorflow=True)
