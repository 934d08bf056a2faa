"""Waveform to waveform: the same words in another voice."""
