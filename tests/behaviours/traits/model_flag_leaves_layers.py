# behaviour: frozen_parents
import keras
import problem

model = problem.dense(keras)
model.trainable = False
result = model.layers[-1].trainable
