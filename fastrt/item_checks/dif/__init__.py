"""Differential item functioning: items that work differently for some groups."""
