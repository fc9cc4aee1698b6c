# rewrite: plain Keras 3
import problem
from keras.layers.advanced_activations import ELU
from keras.models import Sequential

result = [Sequential([ELU(0.5)]).predict_on_batch(problem.X)]
