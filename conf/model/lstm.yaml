# An LSTM in one direction.
name: lstm
bidirectional: false
