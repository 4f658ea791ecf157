"""Ground states of infinite chains and cylinders by infinite DMRG."""
