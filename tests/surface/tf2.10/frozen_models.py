import problem
from tensorflow import keras
from tensorflow.keras import layers, regularizers

# A layer that is thawed inside a frozen model does not train, but its penalties count.
base = keras.Sequential(
    [
        layers.Dense(2, input_shape=(3,), kernel_regularizer=regularizers.l2(0.1)),
        layers.Dense(2, activity_regularizer=regularizers.l1(0.1)),
    ]
)
head = layers.Dense(1)
model = problem.fixed(keras.Sequential([base, head]))
base.trainable = False
base.layers[1].trainable = True
result = {"counts": [len(model.trainable_weights), len(model.non_trainable_weights)]}
model.compile(keras.optimizers.SGD(0.1), "mse")

# Neither change counts until the next compile().
base.trainable = True
head.trainable = False
result["loss"] = problem.fit(model, 2).history["loss"]
result["weights"] = model.get_weights()
result["flags afterwards"] = [base.layers[0].trainable, head.trainable]
