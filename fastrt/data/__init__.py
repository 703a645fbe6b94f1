"""Times and responses: what counts as one, how they are held, and checks on a sample."""
