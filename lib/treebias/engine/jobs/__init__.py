"""Keyed, resumable jobs on local processes; paths and atomic writes."""
