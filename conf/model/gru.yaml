# A GRU in one direction.
name: gru
cell: gru
bidirectional: false
