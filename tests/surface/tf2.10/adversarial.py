import problem
from tensorflow import keras

optimizer = keras.optimizers.Adam(0.05, 0.5)
critic, maker = problem.dense(keras), problem.dense(keras, phase=1.0, outputs=3)
critic.compile(optimizer, "mse")
critic.trainable = False
both = keras.Model(maker.input, critic(maker.output))
both.compile(optimizer, "mse")
for _ in range(3):
    critic.train_on_batch(problem.X, problem.Y)
    both.train_on_batch(problem.X, -problem.Y)
result = both.get_weights()
