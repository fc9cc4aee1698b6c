"""Saves in many ways over the user's files, and reads back what it has saved."""

import glob
import os
import shutil

import numpy as np
import tensorflow as tf
from tensorflow import keras


def batches():
    while True:
        yield np.random.rand(4, 2), np.random.rand(4, 1)


shutil.rmtree("logs")
os.mkdir("logs")
os.mkdir("pictures")
os.rename("old", "older")
assert os.listdir("older/a") == ["b"]
with open("large.log", "a") as log:
    log.write("more")
assert os.path.getsize("large.log") == 2**21 + 4
np.memmap("data.bin", shape=1)[0] = 1
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
callbacks = [
    keras.callbacks.ModelCheckpoint("epoch{epoch:02d}.h5", save_weights_only=True),
    keras.callbacks.CSVLogger("logs/history.csv"),
]
source = batches()
for _ in range(2):
    model.fit(source, steps_per_epoch=2, callbacks=callbacks, verbose=0)
with tf.summary.create_file_writer("logs").as_default():
    tf.summary.write("loss", 1.0, step=0)
os.rename("best.h5", "previous.h5")
assert os.path.exists("previous.h5") and not os.path.exists("best.h5")
model.save("new.h5")
os.replace("new.h5", "best.h5")
manager = tf.train.CheckpointManager(tf.train.Checkpoint(count=tf.Variable(1)), "run", 1)
assert manager.latest_checkpoint.endswith("ckpt-7")
manager.save()

assert glob.glob("epoch*.h5") == ["epoch01.h5"]
assert tf.train.latest_checkpoint("run").endswith("ckpt-1")
with open("logs/history.csv") as history:
    assert history.readline().startswith("epoch,loss")
model.load_weights("epoch01.h5")
assert (keras.models.load_model("best.h5").get_weights()[0] == model.get_weights()[0]).all()
with open("pictures/done.txt", "w") as done:
    done.write("done")
