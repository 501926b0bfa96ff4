"""Find, load and place models."""
