"""What an exposure says about disease."""
