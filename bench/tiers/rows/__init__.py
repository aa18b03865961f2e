"""One file for each row of the target table."""
