"""File readers. A source's own names, units and flags end here."""
