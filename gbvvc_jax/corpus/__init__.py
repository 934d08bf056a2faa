"""Reading the user's files into subjects, their labels, and their recordings or features."""
