# RTE éCO2mix. The .xls download is tab-separated text.
timezone: Europe/Paris
country: FR
target: Consommation
encoding: cp1252
dayfirst: true
quantity: power
unit: MW
