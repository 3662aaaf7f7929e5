# One summary of a two-way LSTM gives the whole horizon.
name: bilstm_many_to_one
head: many_to_one
