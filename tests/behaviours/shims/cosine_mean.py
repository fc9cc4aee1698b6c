# rewrite: keras2.0.8
import keras
import problem

model = problem.dense(keras, outputs=3)
model.compile("sgd", keras.losses.cosine_proximity, metrics=["cosine"])
result = model.test_on_batch(problem.X, problem.X)
