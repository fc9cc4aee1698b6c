import h5py
import keras
import numpy as np
import pytest

import optcompat

X = np.sin(np.arange(120, dtype="float32")).reshape(40, 3)
Y = X.sum(axis=1)


class Watched(h5py.Dataset):
    most_rows = 0

    def __getitem__(self, rows):
        found = super().__getitem__(rows)
        self.most_rows = max(self.most_rows, len(found))
        return found

    def __array__(self, *args, **kwargs):
        return self[:]


def trained(x, y, **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    history = model.fit(x, y, batch_size=8, verbose=0, **options).history
    return [*history.values(), model.predict(x, batch_size=8, verbose=0), *model.get_weights()]


@pytest.mark.parametrize(
    ("era", "options"),
    [("tf2.10", {"shuffle": True}), ("keras2.2", {"shuffle": "batch", "validation_split": 0.3})],
)
def test_a_dataset_on_disk_is_read_by_the_batch_and_trains_as_an_array(era, options, tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file, optcompat.enable("fit_inputs", era=era):
        x, y = Watched(file.create_dataset("x", data=X).id), file.create_dataset("y", data=Y)
        for got, want in zip(trained(x, y, **options), trained(X, Y, **options), strict=True):
            np.testing.assert_array_equal(got, want)
        assert x.most_rows == 8
