"""One file for each destination."""
