"""From raw text to both kinds of tree, with Stanza, which is imported only when it is needed."""
