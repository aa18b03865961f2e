"""Each function here measures one row, and returns its tables."""
