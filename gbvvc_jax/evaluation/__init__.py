"""From `Predictions` to an `Evaluation` and its findings. Nothing here reads or writes a file."""
