"""Compiled code: numbers in, numbers out. Importing a submodule imports Numba."""
