"""Each module here has a `run(job)`, which is called in a process of its own."""
