"""One file for each Behaviour row, named after it, with `install(patches, era)`."""
