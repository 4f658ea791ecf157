"""Ground states of long chains by DMRG."""
