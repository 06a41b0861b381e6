"""Reading files, frames and databases, and writing results."""
