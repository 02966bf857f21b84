"""`explain`: where each cluster would put a new load balancer, and what an edit of tags would change."""
