"""Statistics, null distributions and flags for persons."""
