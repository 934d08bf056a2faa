"""Audio to rows of features, and the store that keeps them."""
