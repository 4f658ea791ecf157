import os

# Tests run in parallel, and their matrices are too small to gain from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

import symfloq as sf  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def annni():
    """The ANNNI ring of 12 spins on a grid of 41 by 41 points."""
    axis = np.linspace(0, 1, 41)
    return sf.sweep(sf.models.annni(12), {"kappa": axis, "g": axis})
