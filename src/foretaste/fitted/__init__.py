"""What a fit leaves behind, the interfaces that it answers through, and its file."""
