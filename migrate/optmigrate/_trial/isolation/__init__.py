"""Keeps a program's writes away from the user's files. The operating system does the keeping."""
