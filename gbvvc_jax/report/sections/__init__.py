"""The sections of a run's report. Each file defines `section`, and `run_page.py` puts them in order."""
