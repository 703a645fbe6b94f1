"""Compiled sums by item."""
