import keras
import problem
from keras import backend as K

model = problem.dense(keras)
share, total = K.placeholder(shape=()), K.variable(1.0)
(slope,) = K.gradients(share * K.sum(model.output), [model.input])
step = K.function([model.input, share], [slope], updates=[K.update_add(total, share)])
result = [step([problem.X[:2], 0.5]), K.get_value(total)]
