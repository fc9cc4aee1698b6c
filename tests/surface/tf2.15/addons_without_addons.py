import problem
import tensorflow_addons as tfa
from tensorflow import keras
from tensorflow_addons.optimizers import Lookahead

result = []
for optimizer in (
    tfa.optimizers.AdamW(0.05, 0.02),
    tfa.optimizers.LAMB(0.05),
    Lookahead(tfa.optimizers.SGDW(0.1, 0.1, momentum=0.5), sync_period=2),
):
    model = problem.dense(keras)
    model.compile(optimizer=optimizer, loss="mse", run_eagerly=True)
    problem.fit(model, epochs=2)
    result += model.get_weights()
