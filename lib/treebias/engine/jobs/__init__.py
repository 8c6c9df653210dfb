"""Keyed, resumable jobs, on this machine or on Slurm. Start reading at `job.py`."""
