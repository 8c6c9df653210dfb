"""The most that treebias takes. Each is well above real use, and `docs/interface.md` lists them."""

LINE_BYTES = 64 * 2**20

# In one tree.
WORDS = 10_000
LEVELS = 2_000
BRACKETS = 100_000
SCORED_WORDS = 2_000  # a parser's scores grow with the square of it

SEEDS = 1_000
WORKERS = 1_024
LAYERS = 256
WIDTH = 16_384
CONTEXT = 65_536
BATCH = 65_536
VOCABULARY = 1_000_000
LABELS = 100_000
STEPS = 100_000_000
EPOCHS = 10_000
EVALUATIONS = 10_000
