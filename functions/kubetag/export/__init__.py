"""`export`: the fixes as code."""
