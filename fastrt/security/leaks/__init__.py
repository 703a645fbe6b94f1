"""The search for leaked items, and for the persons who knew them, when no list is given."""

from fastrt.security.leaks.run import Leak, search

__all__ = ["Leak", "search"]
