"""The settings of what a site is compared with. The first of a list runs; --sweep runs all.

The first was chosen from such a sweep on two busy cores, so sweep again on another machine.

  on-demand   `connections` is FOREFEED_CONNECTIONS
  rclone      see FLAGS in rclone.py
  bare        plain TCP `streams`
"""

from bench.harness.settings import around

CANDIDATES = {
    "on-demand": around(
        {"connections": 32},
        {"connections": 8},
        {"connections": 16},
        {"connections": 64},
        {"connections": 128},
    ),
    "rclone": around(
        {"transfers": 16, "streams": 4, "chunk": "32M"},
        {"streams": 0},
        {"streams": 2, "chunk": "64M"},
        {"streams": 2, "chunk": "16M"},
        {"streams": 8, "chunk": "16M"},
        {"streams": 16, "chunk": "8M"},
        {"chunk": "8M"},
        {"transfers": 4},
    ),
    "bare": around({"streams": 32}, {"streams": 8}, {"streams": 16}, {"streams": 64}),
}
