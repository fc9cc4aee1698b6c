"""The file formats: `sources` are read into a `SavedState`, and `destinations` are written."""
