"""What people find in place of a model, told from its first bytes."""

import re
from pathlib import Path

from optmigrate._errors import SourceError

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
    rb"\x1f\x8b": ("is compressed with gzip", "Unpack it first."),
}


def refuse(path: Path, *, is_shard: bool = False) -> None:
    """A shard can start with any bytes, and is empty if its device held no variable."""
    with path.open("rb") as stream:
        head = stream.read(256)
    for pattern, (what, remedy) in (_NOT_DOWNLOADED | ({} if is_shard else _OTHERS)).items():
        if re.match(pattern, head):
            raise SourceError(f"{path} {what}.", remedy)


def refuse_zip(path: Path, names: list[str]) -> None:
    if any(name.endswith("/data.pkl") for name in names):
        raise SourceError(f"{path} {_TORCH[0]}.", _TORCH[1])
