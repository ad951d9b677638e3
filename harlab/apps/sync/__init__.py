"""`harlab sync`: clock offsets and drift between streams, from shared movement."""
