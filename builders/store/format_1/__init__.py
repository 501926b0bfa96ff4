"""Read what format 1 stored. Nothing here may change."""
