import csv

import keras
import problem
from keras import callbacks

model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, 1, callbacks=[callbacks.CSVLogger("log.csv")])
with open("log.csv") as file:
    result = next(csv.reader(file))
