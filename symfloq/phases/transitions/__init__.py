"""The solvers and finite-size signatures behind `critical_point`."""
