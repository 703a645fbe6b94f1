"""Item response models: calibration, bias reduction and ability."""
