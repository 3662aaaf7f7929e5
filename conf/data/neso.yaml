# NESO historic demand data: national demand by settlement period.
timezone: Europe/London
country: GB-ENG
target: ND
dayfirst: true
quantity: power
unit: MW
