"""The feature sets. Each file here is one value of `features.set`, and defines `FEATURE_SET`."""
