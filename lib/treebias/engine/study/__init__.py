"""What both papers' experiments are made of: scales, the store, Experiment, Study and Claim."""
