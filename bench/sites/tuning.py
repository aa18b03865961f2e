"""The settings of what a site is compared with. The finalists of a list run, and the best counts;
--quick runs the first, and --sweep all. The order is from a sweep on two busy cores.

  on-demand   `connections` is FOREFEED_CONNECTIONS
  rclone      see FLAGS in rclone.py
  bare        plain TCP `streams`
"""

from bench.harness.settings import around

CANDIDATES = {
    "on-demand": [{"connections": count} for count in (4, 8, 2, 6, 12, 16, 32, 64)],
    "rclone": around(
        {"transfers": 16, "streams": 2, "chunk": "8M"},
        {"streams": 0},
        {"streams": 4, "chunk": "4M"},
        {"chunk": "16M"},
        {"chunk": "32M"},
        {"streams": 4},
        {"streams": 8, "chunk": "2M"},
        {"streams": 8, "chunk": "16M"},
        {"transfers": 4, "streams": 4},
        {"transfers": 4, "streams": 0},
        {"transfers": 2, "streams": 8},
    ),
    "bare": [{"streams": count} for count in (32, 8, 16, 64)],
}

# A stream that loses a packet early stays slow, and a transfer ends with its slowest stream. The
# same settings thus differ by a third from run to run, which is more than these differ by.
FINALISTS = {"on-demand": 2, "rclone": 3, "bare": 1}
