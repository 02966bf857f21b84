"""Gets the objects of a cluster, from its API server, files or a snapshot, and adds them to a survey."""
