"""One file for each command. They import their work inside `command`, to keep `--help` quick."""
