"""What else could tell the classes apart: covariates and recording conditions, and allowing for them."""
