import numpy as np
from keras import layers

bins = layers.Discretization(num_bins=4)
bins.adapt(np.linspace(-1, 1, 300) ** 3, batch_size=50)
words = layers.StringLookup(vocabulary=["oak"], output_mode="count")(np.array([["oak", "elm"]]))
result = bins.bin_boundaries, words, words.dtype.name
