# Every local midnight, for seven days.
name: week_ahead
days: 7
