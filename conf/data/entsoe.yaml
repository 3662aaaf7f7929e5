# ENTSO-E Transparency Platform, "Total Load - Day Ahead / Actual". Give the zone and the country.
target: "Actual Total Load*"
dayfirst: true
quantity: power
unit: MW
