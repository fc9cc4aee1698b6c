import os
import pathlib
import zipfile

import keras

pathlib.Path("a.txt").write_text("text")
with zipfile.ZipFile("source.zip", "w") as archive:
    archive.write("a.txt", "cats/a.txt")
os.mkdir("cache")
origin = pathlib.Path("source.zip").resolve().as_uri()
path = keras.utils.get_file("cats.zip", origin, extract=True, cache_dir="cache")
result = [os.path.relpath(path), sorted(map(str, pathlib.Path("cache").glob("**/*.*")))]
