"""Narration to labels, and labels to sentences (OpenMarcie, section 9). Models do the work."""
