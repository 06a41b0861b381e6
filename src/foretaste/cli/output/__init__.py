"""What the shell prints and writes."""
