# Every setting of version 1 for sites. Later releases must go on reading this file.
version: 1
keys: [{id: admin, secret: golden-admin-secret}]
mounts: [{name: runs, url: "s3://bucket/runs"}]

sites:
  - {name: west, url: "s3://west/copies", size: 2TB, bandwidth: 1Gbit/s, connections: 8, poll: 10s}
  - {name: east, url: "s3://east/copies", profile: other}

evaluations:
  - run: s3://bucket/runs/gpt
    site: east
    every: 1000
    steps: [1, 50]
    tensors: [model, "ema.*"]
    keep: 5
    ttl: 2d
    hold: 30m
    priority: 7
    merge: true
