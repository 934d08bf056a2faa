"""From a corpus to `Predictions`: who is held out, the phases of one run, and placing runs on devices."""
