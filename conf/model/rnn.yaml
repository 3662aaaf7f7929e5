# The plain tanh cell in one direction.
name: rnn
cell: rnn
bidirectional: false
