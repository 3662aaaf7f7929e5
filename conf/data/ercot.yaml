# ERCOT hourly native load. The weather zones are other targets, such as COAST.
timezone: America/Chicago
country: US-TX
target: ERCOT
stamps: end
dayfirst: false
quantity: power
unit: MW
