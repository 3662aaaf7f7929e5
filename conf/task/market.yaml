# At 10:00 on the local clock, for all of tomorrow.
name: market
issue_time: "10:00"
first_day: 1
