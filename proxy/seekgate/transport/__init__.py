"""All the hand-written HTTP, and nothing else."""
