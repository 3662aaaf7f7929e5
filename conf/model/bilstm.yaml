# An LSTM in both directions: the default.
name: bilstm
