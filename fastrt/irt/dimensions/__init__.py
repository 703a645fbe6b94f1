"""Two or three correlated traits, with each item on one."""
