# @package _global_
# What `make sweep` runs. Inputs, members and steps are the same for all; the first six share a head.
effort: quick

hydra:
  sweeper:
    params:
      model: rnn,gru,lstm,birnn,bilstm,bilstm_attention,lstm_many_to_one,bilstm_many_to_one
      ++seed: 0,1,2
