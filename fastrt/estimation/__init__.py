"""What fitting any model takes: the optimiser, bias reduction, resampling and anchors."""
