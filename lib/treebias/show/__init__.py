"""This package turns results into what a reader sees: tables, plots and drawings of trees."""
