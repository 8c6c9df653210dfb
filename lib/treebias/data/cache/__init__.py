"""This finds out what the cache holds, and deletes the parts that the user names."""
