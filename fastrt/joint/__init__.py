"""Van der Linden's hierarchical model of responses and times."""
