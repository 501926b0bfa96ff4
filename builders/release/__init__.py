"""From a run to the published rows, and from those to frames and trackers."""
