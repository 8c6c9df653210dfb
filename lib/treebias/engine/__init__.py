"""Doing costly work once, keeping its rows, and judging claims. It knows neither paper."""
