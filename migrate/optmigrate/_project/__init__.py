"""A project's settings and era, found the same way by every command."""
