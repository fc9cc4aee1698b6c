import os
import pathlib
import tarfile
import zipfile

import tensorflow as tf
from tensorflow.keras.utils import get_file, to_categorical

here = pathlib.Path.cwd()
pathlib.Path("a.txt").write_text("text")
with zipfile.ZipFile("source.zip", "w") as archive:
    archive.write("a.txt", "cats/a.txt")
with tarfile.open("source.tgz", "w:gz") as archive:
    archive.add("a.txt", "flowers/a.txt")
zipped, tarred = ((here / name).as_uri() for name in ("source.zip", "source.tgz"))
for folder in ("one", "two", "three", "four", "five", "elsewhere"):
    os.mkdir(folder)

returned = [
    get_file("cats.zip", zipped, extract=True, cache_dir="one"),
    get_file("flowers", tarred, True, cache_dir="two"),
    get_file(origin=zipped, extract=True, cache_dir="three", cache_subdir="."),
    get_file(str(here / "elsewhere/cats.zip"), zipped, extract=True, cache_dir="four"),
    get_file("flowers.tar.gz", tarred, untar=True, cache_dir="five"),
]
stored = [path for path in here.glob("*/**/*.*") if path.suffix in (".txt", ".zip", ".gz")]

labels = next(iter(tf.data.Dataset.from_tensors(to_categorical([0, 2]))))
result = {
    "returned": [os.path.relpath(path) for path in returned],
    "stored": sorted(os.path.relpath(path) for path in stored),
    "labels": [labels * tf.ones(3)],
}
