"""Paths such as `gs://bucket/ckpt-3`, which Keras 2 read through TensorFlow's file systems."""

import re
from pathlib import Path

from optmigrate._errors import MissingSourceError, SourceError


def is_url(path: object) -> bool:
    return isinstance(path, str) and re.match(r"[a-z][a-z0-9]+://", path) is not None


def fetch(url: str, folder: Path) -> Path:
    """Copy a file, a folder or the files of a prefix into `folder`, and return the copy's path."""
    import tensorflow as tf

    files, url = tf.io.gfile, url.rstrip("/").removesuffix(".index")
    parent, _, name = url.rpartition("/")
    try:
        if files.exists(f"{url}.index"):
            found = [f"{url}.index", *files.glob(f"{url}.data-*")]
        elif files.isdir(url):
            found = [f"{top}/{one}" for top, _, names in files.walk(url) for one in names]
        elif files.exists(url):
            found = [url]
        else:
            raise MissingSourceError(f"{url} does not exist.", "Give a file, a folder or a prefix.")
        for source in found:
            copy = Path(folder, *filter(None, source.removeprefix(parent).split("/")))
            if ".." not in copy.parts:  # An object store allows that as a name.
                copy.parent.mkdir(parents=True, exist_ok=True)
                files.copy(source, str(copy))
    except tf.errors.OpError as error:
        raise SourceError(
            f"{url} cannot be read: {error.message}", "Copy it to this machine first."
        ) from error
    return folder / name
