import keras
import problem
from keras import layers

shift = 2.0
model = problem.chain(keras, (3,), layers.Lambda(lambda x: x + shift))
copies = keras.models.clone_model(model), keras.Model.from_config(model.get_config())
result = [copy.predict(problem.X[:1]) for copy in copies]
