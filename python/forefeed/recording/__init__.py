"""The recorder, which logs steps, communication and waits for `forefeed doctor`."""
