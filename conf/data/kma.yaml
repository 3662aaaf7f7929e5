# Korea Meteorological Administration, hourly ASOS observations.
timezone: Asia/Seoul
encoding: cp949
target: 기온(°C)
