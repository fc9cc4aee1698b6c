"""The signs that bear on what an old optimizer should become, one subject to a file."""
