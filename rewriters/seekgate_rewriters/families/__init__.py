"""Model families. Only a family's own folder spells its markers."""
