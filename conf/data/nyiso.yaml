# New York ISO real-time actual load, a series for each zone.
timezone: America/New_York
country: US-NY
series: Name
target: Load
dayfirst: false
quantity: power
unit: MW
