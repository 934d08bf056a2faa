"""Turning audio into rows of features, and the store that keeps them."""
