"""Converting recordings to another voice, and assessing the result. See docs/anonymization.md."""
