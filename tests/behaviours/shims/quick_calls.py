# backend: tensorflow
"""Tests are not timed, so this counts the Python functions that one small `predict` calls."""

import sys

import keras
import problem

model, calls = problem.dense(keras), []
for _ in range(5):
    model.predict(problem.X[:1])
sys.setprofile(lambda frame, event, arg: calls.append(event))
model.predict(problem.X[:1])
sys.setprofile(None)
result = calls.count("call") < 400
