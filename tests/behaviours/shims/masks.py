import keras
import problem
from keras import layers

one, other = layers.Input((4, 3)), layers.Input((4, 3))
merged = layers.Add()([layers.Masking()(one), layers.Masking()(other)])
model = keras.Model([one, other], layers.GlobalAveragePooling1D()(merged))
whole, padded = problem.X[None, :4], problem.X[None, 4:8].copy()
padded[:, 2:] = 0
result = model.predict_on_batch([whole, padded])
