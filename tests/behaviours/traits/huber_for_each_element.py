# behaviour: small_parts
import keras
import problem

huber = getattr(keras.losses, "huber_loss", None) or keras.losses.huber
result = len(huber(keras.backend.constant(problem.X), keras.backend.constant(-problem.X)).shape)
