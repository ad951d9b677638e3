"""`harlab synthesize`: a folder of synthetic recordings, and what they are worth."""
