"""Time evolution of states, heating rates and quasienergy sweeps."""
