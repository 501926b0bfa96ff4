"""What every package uses: errors, files, the console and streams."""
