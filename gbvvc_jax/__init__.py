"""Learn whether speech reveals a person's condition, and not merely who she is."""

__version__ = "0.1.0"
