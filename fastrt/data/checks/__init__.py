"""The examination of a sample: whether the data are what the models take them for."""
