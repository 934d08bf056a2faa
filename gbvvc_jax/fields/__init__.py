"""Every setting, with its type, its default, its meaning and its check."""
