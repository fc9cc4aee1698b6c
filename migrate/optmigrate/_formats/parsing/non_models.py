"""What people find in place of a model, told from its first bytes."""

import re

from optmigrate._errors import SourceError
from optmigrate._urls import Location

_TORCH_MAGIC = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
_TORCH = ("is a PyTorch checkpoint", "Only Keras and TensorFlow files convert; use `torch.load`.")
_NOT_DOWNLOADED = {
    rb"version https://git-lfs": (
        "is a Git LFS pointer, not the file itself",
        "Run `git lfs pull` in its repository.",
    ),
    rb"(/|(\.\./)*\.git/)annex/objects/": (
        "is a git-annex pointer, not the file itself",
        "Run `git annex get` on it.",
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml|!--)": (
        "is an HTML page, not a model",
        "The download saved the web page; fetch the raw file instead.",
    ),
}
_OTHERS = {
    rb"\Z": ("is empty", "Copy or download it again."),
    rb"\x80\x02" + re.escape(_TORCH_MAGIC): _TORCH,
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": (
        "is packed with 7-Zip, RAR, Zstandard or LZ4, which optmigrate does not unpack",
        "Unpack it first.",
    ),
    rb"(?s).{4}TFL3": (
        "is a TensorFlow Lite model",
        "Convert the Keras file that it was made from.",
    ),
}


def refuse(path: Location, *, is_shard: bool = False) -> None:
    """A shard can start with any bytes, and is empty if its device held no variable."""
    with path.open("rb") as stream:
        head = stream.read(256)
    for pattern, (what, remedy) in (_NOT_DOWNLOADED | ({} if is_shard else _OTHERS)).items():
        if re.match(pattern, head):
            raise SourceError(f"{path} {what}.", remedy)


def refuse_zip(path: Location, names: list[str]) -> None:
    if any(name.endswith("/data.pkl") for name in names):
        raise SourceError(f"{path} {_TORCH[0]}.", _TORCH[1])
