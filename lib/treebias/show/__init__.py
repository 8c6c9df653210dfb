"""What a notebook writes through: tables, figures, colours and drawings."""
