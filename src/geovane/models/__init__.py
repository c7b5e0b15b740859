"""Models that predict from places, and what they say about their own errors."""
