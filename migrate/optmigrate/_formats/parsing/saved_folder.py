"""A model's folder can hold a SavedModel, Keras 3's files, or both. This tells which is current.

`save_model` writes both. Keras 2 saves over the SavedModel alone, and leaves the rest behind.
"""

from optmigrate._saved import stamp
from optmigrate._urls import Location, digest_of

GRAPH, METADATA = "saved_model.pb", "keras_metadata.pb"
INDEX = "variables/variables.index"
SAVED_MODEL_FILES = (GRAPH, f"{GRAPH}txt", METADATA, "fingerprint.pb")
SAVED_MODEL_FOLDERS = ("variables", "assets", "assets.extra")
KERAS3_FILES = ("metadata.json", "config.json", "model.weights.h5")


def has_saved_model(folder: Location) -> bool:
    return any((folder / name).is_file() for name in SAVED_MODEL_FILES[:2])


def is_from_keras2(folder: Location) -> bool:
    """Keras 2 gives its objects in the graph types such as `_tf_keras_layer`, and Keras 3 none."""
    return (folder / GRAPH).is_file() and b"_tf_keras_" in (folder / GRAPH).read_bytes()


def has_current_keras3_files(folder: Location) -> bool:
    if not all((folder / name).is_file() for name in KERAS3_FILES):
        return False
    if not (has_saved_model(folder) and (folder / INDEX).is_file()):
        return True
    if (folder / stamp.FILE).is_file():
        written_with = stamp.Stamp.parse((folder / stamp.FILE).read_bytes()).variables
        return written_with == digest_of([folder / INDEX])
    return not is_from_keras2(folder)
