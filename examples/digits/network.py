from tensorflow import keras
from tensorflow.keras import layers


def build():
    return keras.Sequential(
        [
            layers.Dense(32, input_shape=(64,), name="features"),
            layers.LeakyReLU(alpha=0.1),
            layers.Dropout(0.2),
            layers.Dense(10, activation="softmax"),
        ]
    )
