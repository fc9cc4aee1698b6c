import os

import pytest

if os.environ["KERAS_BACKEND"] == "tensorflow":
    import tensorflow as tf

    # For the strategies and meshes. It has to be done before TensorFlow first runs an op.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )


@pytest.fixture(scope="session")
def strategy():
    """One for all tests: the collective ops of two in one process would share their keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
