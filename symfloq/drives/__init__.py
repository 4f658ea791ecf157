"""Time-dependent Hamiltonians: steps, pulses, amplitudes and frequencies."""
