"""What the models are: item families, the population, and the bank that stores both."""
