"""The settings of both papers, the presets that give each a value, and their tolerances."""
