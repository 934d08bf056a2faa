"""The steps that several commands share: loading data, training, and writing a run's results."""
