# Japan Meteorological Agency, hourly past weather data.
timezone: Asia/Tokyo
encoding: cp932
target: 気温(℃)
