"""What a run keeps on disk, and the version of each format."""
