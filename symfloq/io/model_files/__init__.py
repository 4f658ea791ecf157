"""Models with their values and grids, from a TOML file or by their built-in name."""

from symfloq.io.model_files.definition import ModelDefinition, PerturbationSplit
from symfloq.io.model_files.entries import parse_axis
from symfloq.io.model_files.loading import load_model

__all__ = ["ModelDefinition", "PerturbationSplit", "load_model", "parse_axis"]
