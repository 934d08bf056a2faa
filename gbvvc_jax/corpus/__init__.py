"""Users' files to who said what."""
