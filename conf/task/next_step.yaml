# At every step, for the next one.
name: next_step
issue_time: null
