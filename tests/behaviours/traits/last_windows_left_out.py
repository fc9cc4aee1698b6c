# behaviour: data_utilities
import keras
import numpy as np

windows = keras.utils.timeseries_dataset_from_array(np.arange(9), None, 3, sampling_rate=2)
result = np.array(next(iter(windows)))
