"""One module for each format that is read. Content decides, except for a checkpoint's parts."""
