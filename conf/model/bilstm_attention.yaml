# The default, with a horizon that attends over the encoder's states.
name: bilstm_attention
attention: true
