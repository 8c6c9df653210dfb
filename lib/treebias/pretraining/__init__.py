"""Ju et al.: does pretraining on bare structure help a model learn English?"""
