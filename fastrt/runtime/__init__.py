"""Threads, blocks, spooling, the cluster, compiling and vectors: no statistics."""
