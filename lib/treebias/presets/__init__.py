"""The settings of both papers, and the presets that give each of them a value."""
