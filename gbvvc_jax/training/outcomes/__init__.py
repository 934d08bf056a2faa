"""What a detector can predict. Each file here defines one `tasks.Outcome`."""
