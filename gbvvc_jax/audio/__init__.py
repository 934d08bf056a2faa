"""Audio files to samples, and what is known of a file before it is decoded."""
