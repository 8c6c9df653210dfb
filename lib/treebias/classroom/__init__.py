"""What the lessons in `notebooks/classroom/` use: checks, an explorer, and models to probe."""
