"""`harlab review`: label, correct and retrain in the browser."""
