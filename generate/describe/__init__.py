"""From a target to its captions."""
