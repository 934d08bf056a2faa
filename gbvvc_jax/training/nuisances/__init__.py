"""What an encoder can unlearn. Each file here defines one `tasks.Nuisance`."""
