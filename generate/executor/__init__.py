"""Where the models run: in this process, or on Ray."""
