"""`harlab pose`: the skeletons in a video as a table, and who is who."""
