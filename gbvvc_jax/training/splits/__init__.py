"""The ways to hold subjects out. Each file here is one value of `split.kind`, and defines `held_out`."""
