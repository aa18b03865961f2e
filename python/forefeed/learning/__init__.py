"""Fits the models of `forefeed doctor`. C makes their examples, and C evaluates them."""
