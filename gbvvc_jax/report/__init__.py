"""Figures to files and terminal tables."""
