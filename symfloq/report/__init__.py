"""Figures and the HTML report."""

from symfloq.report.figures import plot

__all__ = ["plot"]
