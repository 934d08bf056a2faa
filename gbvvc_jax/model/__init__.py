"""Networks and losses: pure functions, no I/O."""
