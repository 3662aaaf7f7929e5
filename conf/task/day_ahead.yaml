# At local midnight, for that day.
name: day_ahead
