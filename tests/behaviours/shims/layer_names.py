import keras
import problem

model = problem.dense(keras)
result = [model.name, *(layer.name for layer in model.layers)]
