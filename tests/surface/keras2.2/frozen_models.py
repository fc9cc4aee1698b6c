import keras
import problem
from keras import layers, regularizers

critic = keras.Sequential(
    [
        layers.Dense(2, input_shape=(3,), trainable=False),
        layers.Dense(1, activity_regularizer=regularizers.l2(0.01)),
    ]
)
problem.fixed(critic).compile(keras.optimizers.SGD(0.1), "mse")
critic.trainable = False
maker = problem.dense(keras, phase=1.0, outputs=3)
both = keras.Model(maker.input, critic(maker.output))
both.compile(keras.optimizers.SGD(0.1), "mse")
losses = [critic.train_on_batch(problem.X, problem.Y)]
critic.trainable = True  # Its first layer stays frozen, and `both` still trains only the maker.
losses.append(both.train_on_batch(problem.X, -problem.Y))
result = {
    "losses": losses,
    "weights": maker.get_weights() + critic.get_weights(),
    "trainable": [len(critic.trainable_weights)],
}
