"""The two-parameter logistic model: calibration, bias reduction and ability."""
