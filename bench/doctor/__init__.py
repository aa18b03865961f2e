"""The doctor, on real jobs with injected faults, on public data and on simulated jobs."""
