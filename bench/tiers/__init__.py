"""The cache's tiers and policies, beside libCacheSim's."""
