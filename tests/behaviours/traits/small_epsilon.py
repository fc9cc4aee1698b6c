# behaviour: optimizer_names
from keras import optimizers

result = 1e8 * optimizers.Adam().get_config()["epsilon"]
