"""Copies of checkpoints at the far end of a long link, beside reads on demand and rclone."""
