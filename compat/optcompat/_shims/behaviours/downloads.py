"""`get_file` extracts an archive into the folder that it was downloaded to.

Keras 3 extracts into a new folder such as `cats_extracted`, and returns that.
"""

import inspect
import os
from typing import Any
from urllib.parse import urlsplit

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import extract_archive, keras_home
from optcompat._shims.modules import wrap_everywhere

_TAR = ".tar.gz"


def _get_file(stock: Stock, *args: Any, **kwargs: Any) -> str:
    call = inspect.signature(keras.utils.get_file).bind(*args, **kwargs)
    call.apply_defaults()
    given = call.arguments
    name = given["fname"] or os.path.basename(urlsplit(given["origin"] or "").path)
    folders, name = os.path.split(name)  # Keras 3 refuses a name with a folder in it.
    if given["untar"]:
        name = name.removesuffix(_TAR) + _TAR
    place = {"fname": name, "cache_subdir": os.path.join(given["cache_subdir"], folders)}
    path: str = stock(**given | place | {"untar": False, "extract": False})
    if given["untar"]:
        if not os.path.exists(path.removesuffix(_TAR)):
            extract_archive(path, _cache_folder(path, folders, given), "tar")
        return path.removesuffix(_TAR)
    if given["extract"]:
        extract_archive(path, _cache_folder(path, folders, given), given["archive_format"])
    return path


def _cache_folder(archive: str, folders: str, given: dict[str, Any]) -> str:
    """Where Keras 2 extracted to, also if the name had folders that led elsewhere."""
    if not folders:
        return os.path.dirname(archive)
    home = os.path.expanduser(given["cache_dir"] or keras_home())
    return os.path.join(home, given["cache_subdir"])


def install(patches: Patches, era: Era) -> None:
    wrap_everywhere(patches, {keras.utils.get_file: _get_file})
