# @package _global_
# The textbook set-up, after the approach of Ko, Yoon and Shin (2018): a sliding window with one
# recurrent step for each reading, min-max scaling, squared error, and the next reading as target.
defaults:
  - override /task: next_step

model:
  network: textbook
  head: many_to_one
  scaling: minmax
  loss: mse
  members: 1
  dropout: 0.0
  weight_decay: 0.0
  options:
    window: 48

hydra:
  sweeper:
    params:
      model: rnn,lstm,birnn,bilstm
