"""The binary files of research accelerometers, through the libraries of `harlab[actigraphy]`."""
