"""A file for each command. Its `main` serves the command line, and its other functions serve Python."""
