"""What some work will cost is worked out here, and told before any of it starts."""
