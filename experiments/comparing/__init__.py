"""`compare`: learning curves of several agents under one protocol."""
