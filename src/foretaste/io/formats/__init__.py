"""Each kind of source, as tables of cells."""
