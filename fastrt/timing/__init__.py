"""The lognormal model of response times: calibration and working speed."""
