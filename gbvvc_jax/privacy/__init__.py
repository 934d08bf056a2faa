"""How well speakers can be re-identified: arrays in, numbers out, with NumPy and SciPy alone."""
