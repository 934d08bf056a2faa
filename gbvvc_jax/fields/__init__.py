"""Every config field, with its default, its meaning and its check."""
