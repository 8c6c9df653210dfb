"""The methods of both papers."""
