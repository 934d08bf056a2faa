"""Pretrained speech models: how they are fetched, checked and run in JAX."""
