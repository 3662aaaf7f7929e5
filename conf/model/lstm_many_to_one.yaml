# One summary of a one-way LSTM gives the whole horizon.
name: lstm_many_to_one
bidirectional: false
head: many_to_one
