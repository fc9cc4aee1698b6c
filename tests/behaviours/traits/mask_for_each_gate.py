# behaviour: recurrent_dropout
from keras import layers

result = layers.LSTM(2, dropout=0.5).cell.implementation
