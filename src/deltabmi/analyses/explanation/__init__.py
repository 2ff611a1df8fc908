"""What a network sees in the heartbeat."""
