"""One file to streams or spans. Files are only ever read."""
