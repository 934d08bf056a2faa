"""Measures of how well speakers can be re-identified from embeddings. See docs/privacy.md."""
