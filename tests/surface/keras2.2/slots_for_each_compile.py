import keras
import keras.backend as K
import problem
from keras import layers

result = {}
for kind in ("Adam", "Nadam", "RMSprop"):
    optimizer = getattr(keras.optimizers, kind)(lr=0.05)
    given = keras.Input((3,))
    trunk = layers.Dense(2, activation="tanh")(given)
    one, other = (keras.Model(given, layers.Dense(1)(trunk)) for _ in range(2))
    problem.fixed(one).compile(optimizer, "mse")
    problem.fixed(other, 1.0).compile(optimizer, "mse")
    for _ in range(3):
        one.train_on_batch(problem.X, problem.Y)
        other.train_on_batch(problem.X, -problem.Y)
        K.set_value(optimizer.lr, K.get_value(optimizer.lr) / 2)
    one.compile(one.optimizer, "mae")  # The moments start again, and the step count goes on.
    problem.fit(one, epochs=1)
    result[kind] = [one.get_weights(), other.get_weights(), K.get_value(optimizer.iterations)]

# With one output, a list of class weights that is longer has no effect.
result["ignored"] = [one.train_on_batch(problem.X, problem.Y, class_weight=[{0: 5.0}, {0: 2.0}])]
