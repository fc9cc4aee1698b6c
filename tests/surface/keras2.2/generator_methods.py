import itertools

import problem
from keras.layers import Dense, SimpleRNN
from keras.models import Sequential

STEPS = problem.X[..., None]


def batches():
    for start in itertools.cycle((0, 6)):
        yield STEPS[start : start + 6], problem.Y[start : start + 6]


memory = SimpleRNN(2, stateful=True, batch_input_shape=(6, 3, 1))
model = problem.fixed(Sequential([memory, Dense(1)]))
model.compile("sgd", "logcosh")
history = model.fit_generator(batches(), 2, nb_epoch=2, verbose=0, workers=0, max_q_size=3)
model.reset_states()
from_zero = model.evaluate_generator(batches(), 1, workers=0)
memory.reset_states(problem.X[:6, :2])
result = [history.history["loss"], from_zero, model.evaluate_generator(batches(), 1, workers=0)]
