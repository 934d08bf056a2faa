"""Decoding audio files, and what can be known of a file before it is decoded."""
