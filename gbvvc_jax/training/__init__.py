"""Splits, the phases of one run, placement on devices and checkpoints."""
