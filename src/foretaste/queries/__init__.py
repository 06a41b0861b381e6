"""What can be asked of a fitted model, in Python, the shell, HTTP or a cluster."""
