"""Which accounts and regions a command works on, and what was read of them, live or from snapshots."""
