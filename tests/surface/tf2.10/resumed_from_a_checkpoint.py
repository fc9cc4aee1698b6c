import problem
import tensorflow as tf


def train(phase):
    model = problem.dense(tf.keras, phase)
    optimizer = tf.keras.optimizers.Adam(0.05)
    checkpoint = tf.train.Checkpoint(net=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, "run", max_to_keep=1)
    checkpoint.restore(manager.latest_checkpoint)
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(problem.X) - problem.Y) ** 2)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    manager.save()
    return model


train(0.0)
result = train(1.0).get_weights()
