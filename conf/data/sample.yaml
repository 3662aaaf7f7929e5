# Victoria's half-hourly demand, 2012 to 2014. It is used when no data.path is given.
timezone: Australia/Melbourne
country: AU-VIC
unit: MW
