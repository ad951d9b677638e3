"""`harlab objects`: the tracks of named objects as a table and a page."""
