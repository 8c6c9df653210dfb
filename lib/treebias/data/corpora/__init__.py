"""The catalogue of corpora: where each comes from, its checksum, licence and splits."""
