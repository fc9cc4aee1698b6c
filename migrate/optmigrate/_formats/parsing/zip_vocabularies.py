"""The vocabularies that `adapt()` learnt, which a `.keras` zip keeps beside its config."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from optmigrate._saved.configs import objects_in
from optmigrate._saved.names import LOOKUP_LAYERS


def put_into(config: Mapping[str, Any], assets: Mapping[str, bytes], place: str = "assets") -> None:
    """Write each into its layer's config, as if the layer had been given it.

    A layer's folder is named after its class, with a running number.
    """
    by_class = defaultdict(list)
    for layer in config["config"].get("layers", ()):
        by_class[layer["class_name"]].append(layer)
    for class_name, layers in by_class.items():
        stem = f"{place}/layers/" + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
        pattern = re.compile(rf"({re.escape(stem)}(?:_(\d+))?)/.*")
        found = {match[1]: int(match[2] or 0) for match in map(pattern.match, assets) if match}
        holders = [layer for layer in layers if _has_a_lookup(layer)]
        if len(found) != len(holders):
            continue  # The layer's repair says what to do without it.
        # Releases number layers differently, so only the numbers' order is used.
        for layer, folder in zip(holders, sorted(found, key=found.__getitem__), strict=True):
            if class_name not in LOOKUP_LAYERS:
                put_into(layer, assets, folder)
            elif not layer["config"].get("vocabulary"):
                _put(layer, assets.get(f"{folder}/vocabulary.txt", b""))


def _has_a_lookup(layer: Mapping[str, Any]) -> bool:
    return any(entry["class_name"] in LOOKUP_LAYERS for entry in objects_in(layer))


def _put(layer: Mapping[str, Any], text: bytes) -> None:
    if not text or layer["config"].get("output_mode") == "tf_idf":  # tf_idf also has weights.
        return
    words: list[Any] = text.decode().split("\n")
    is_numbers = layer["class_name"] == "IntegerLookup"
    layer["config"]["vocabulary"] = list(map(int, words)) if is_numbers else words
