# The plain tanh cell in both directions.
name: birnn
cell: rnn
