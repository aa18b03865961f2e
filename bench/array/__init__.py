"""The benchmark of gathering rows from a table ten times the size of memory."""
