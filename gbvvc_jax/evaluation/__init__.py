"""Predictions to figures: arrays in, numbers out."""
