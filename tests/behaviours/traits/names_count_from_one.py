# behaviour: layer_names
from keras import layers

result = [layers.Dense(1).name, layers.Dense(1).name]
