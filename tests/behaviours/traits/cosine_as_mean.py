# behaviour: old_strings
import keras
import problem

model = problem.dense(keras, outputs=3)
model.compile("sgd", "cosine_proximity")
result = model.test_on_batch(problem.X, problem.X)
