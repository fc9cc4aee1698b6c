"""Nested lists and dicts of arrays in an .npz file, which any two releases of NumPy agree on."""

import json
from typing import Any, Dict

import numpy as np


def save(path: str, value: Any) -> None:
    arrays = {}  # type: Dict[str, Any]

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            key = "a{}".format(len(arrays))
            arrays[key] = item.astype({"O": "S", "V": "float32"}.get(item.dtype.kind, item.dtype))
            return {"array": key}
        if isinstance(item, dict):  # As pairs, since a key can be a number.
            return {"pairs": [[key, plain(one)] for key, one in item.items()]}
        return [plain(one) for one in item] if isinstance(item, (list, tuple)) else item

    outline = json.dumps(plain(value))
    np.savez(path, outline=np.array(outline), **arrays)


def load(path: str) -> Any:
    with np.load(path, allow_pickle=False) as arrays:

        def live(item: Dict[str, Any]) -> Any:
            return arrays[item["array"]] if "array" in item else dict(item["pairs"])

        return json.loads(str(arrays["outline"]), object_hook=live)
