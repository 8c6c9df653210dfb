"""Stanza turns raw text into both kinds of tree. It is imported only when it is needed."""
