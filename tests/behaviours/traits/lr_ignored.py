# unneeded: the era's own classes ignore it
from keras import optimizers

config = optimizers.SGD(lr=0.5).get_config()
result = config.get("learning_rate", config.get("lr"))
