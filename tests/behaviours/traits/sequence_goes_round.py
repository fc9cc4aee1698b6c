# behaviour: fit_inputs
import keras
import problem


class Thirds(keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return problem.X[index::3], problem.Y[index::3]


model = problem.dense(keras)
model.compile("sgd", "mse")
model.fit_generator(Thirds(), steps_per_epoch=2, epochs=2, shuffle=False, verbose=0)
result = model.get_weights()
