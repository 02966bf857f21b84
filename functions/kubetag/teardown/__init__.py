"""`teardown`: what deleting a cluster would take with it."""
