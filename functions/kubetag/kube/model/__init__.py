"""Which controller takes each object, and what it asks of AWS. `cluster.ClusterView` is the way in."""
