"""Every test and benchmark that needs a GPU, from a wheel, with no network and no server."""
