"""Label tables, and the files of annotation tools, to spans."""
