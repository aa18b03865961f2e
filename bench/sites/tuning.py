"""The settings of what a site is compared with. The first of a list runs; --sweep runs all.

The first was chosen from such a sweep on two busy cores, so sweep again on another machine.

  on-demand   `connections` is FOREFEED_CONNECTIONS
  rclone      see FLAGS in rclone.py
  bare        plain TCP `streams`
"""

from bench.harness.settings import around

CANDIDATES = {
    "on-demand": around(
        {"connections": 8}, *({"connections": count} for count in (2, 4, 6, 12, 16, 32, 64))
    ),
    "rclone": around(
        {"transfers": 16, "streams": 2, "chunk": "16M"},
        {"streams": 0},
        {"chunk": "8M"},
        {"chunk": "32M"},
        {"streams": 4, "chunk": "4M"},
        {"streams": 4, "chunk": "8M"},
        {"streams": 8, "chunk": "2M"},
        {"streams": 8},
        {"transfers": 4, "streams": 4, "chunk": "8M"},
        {"transfers": 4, "streams": 0},
        {"transfers": 2, "streams": 8, "chunk": "8M"},
    ),
    "bare": around({"streams": 32}, {"streams": 8}, {"streams": 16}, {"streams": 64}),
}
