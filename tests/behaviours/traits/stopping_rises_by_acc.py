# behaviour: monitors
from keras import callbacks


def rises(name):
    return callbacks.EarlyStopping(name).monitor_op(2, 1)


result = [rises("val_auc"), rises("accuracy_1"), rises("val_accuracy"), rises("val_loss")]
