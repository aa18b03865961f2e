# A node's config, to copy to /etc/forefeed/node.yaml. docs/serve.md explains each setting.
# After a change: forefeed serve --config node.yaml --check
version: 1

# For other machines, listen on 0.0.0.0:9400 and turn on TLS.
listen: 127.0.0.1:9400
# tls: {certificate: node.crt, key: node.key}

# Each mount is a bucket of the gateway.
mounts:
  - {name: data, url: "s3://my-bucket/datasets", read_only: true, fresh_for: 10m}
  - {name: runs, url: "s3://my-bucket/runs"}

# At an evaluation site: keep a copy of each checkpoint that is evaluated here.
# sites:
#   - {name: west, url: /var/lib/forefeed/copies, size: 2TB, bandwidth: 1Gbit}
# evaluations:
#   - {run: "s3://my-bucket/runs/gpt", every: 1000}

# Without keys, the node makes one and keeps it in /var/lib/forefeed/node-key.
# keys:
#   - {id: admin, secret_file: admin.secret}
#   - {id: trainer, secret_file: trainer.secret, mounts: [data, runs]}
#   - {id: viewer, secret_file: viewer.secret, read_only: true}
# metrics_token_file: metrics.token

# The fastest local disk is best.
cache: {dir: /var/cache/forefeed, size: 100GB}

# Or several disks, the fastest first. Prices are for a GB and a month; docs/tiers.md has the rest.
# cache:
#   tiers:
#     - {name: ssd, dir: /nvme/forefeed, size: 500GB, price: 0.8}
#     - {name: hdd, dir: /hdd/forefeed, size: 8TB, price: 0.15}
#   origin: {price: 0.02, size: 40TB}
#   migration: {rate: 100MB/s}

limits: {connections: 4096, idle: 60s}
log: {level: info, requests: false}
