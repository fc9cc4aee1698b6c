# behaviour: fit_inputs
import contextlib
import io

import keras
import problem

model = problem.dense(keras)
with contextlib.redirect_stdout(io.StringIO()) as printed:
    model.predict(problem.X)
result = bool(printed.getvalue())
