# Korea Power Exchange: hourly demand with a column for each hour, or five-minute readings.
timezone: Asia/Seoul
country: KR
encoding: cp949
decimal: "."
quantity: power
unit: MW
