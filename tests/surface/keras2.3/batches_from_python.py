import keras
import problem

X, Y = problem.X, problem.Y


class Quarters(keras.utils.Sequence):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return X[index::4], Y[index::4, 0]


class Windows:
    """An iterator that is no generator, and gives lists."""

    start = 0

    def __next__(self):
        self.start = (self.start + 1) % 9
        return [X[self.start : self.start + 3], Y[self.start : self.start + 3, 0]]


model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.1), "mse", metrics=["mae"])
seen = []
watch = keras.callbacks.LambdaCallback(
    on_batch_end=lambda batch, logs: seen.append([logs["loss"], logs["mae"], logs["size"]])
)
options = {"epochs": 2, "verbose": 0, "shuffle": False}
# The second epoch starts at the Sequence's last batch, and goes round.
model.fit_generator(Quarters(), steps_per_epoch=3, callbacks=[watch], **options)
history = model.fit_generator(Windows(), 2, validation_data=Quarters(), **options).history
result = {
    "batches": seen,
    "iterator": [history["loss"], history["val_loss"]],
    "weights": model.get_weights(),
}
