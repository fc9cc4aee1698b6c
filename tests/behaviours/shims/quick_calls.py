"""Tests are not timed, so this counts the threads that one small step starts."""

import threading
from unittest import mock

import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
start = threading.Thread.start
with mock.patch.object(threading.Thread, "start", autospec=True, side_effect=start) as started:
    model.fit(problem.X, problem.Y, verbose=0)
    model.predict(problem.X)
result = started.call_count
