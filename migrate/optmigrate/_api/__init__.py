"""The public calls, one to a file. Each reads a format, restores it and may write another."""
