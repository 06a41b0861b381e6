"""Item and user neighbours."""
