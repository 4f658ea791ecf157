"""The format of a designed drive."""

from symfloq.control.result import DriveDesign
from symfloq.io.codec import register_dataclass

FORMATS = {DriveDesign: "drive design"}

register_dataclass(
    DriveDesign,
    *["values", "bounds", "scale", "error", "infidelity", "sensitivities", "tolerance"],
    *["remainder", "method", "lattice", "history"],
)
