"""Matrix-free evolution of state vectors."""
