"""The operators on one site: letters, their products and their matrices. One module per kind."""

from symfloq.algebra.sites.boson import BosonMode
from symfloq.algebra.sites.fermion import FermionSite
from symfloq.algebra.sites.qudit import Qudit
from symfloq.algebra.sites.site_algebra import (
    IDENTITY,
    ODD_BIT,
    LetterProducts,
    SiteAlgebra,
    get_site_algebra,
)
from symfloq.algebra.sites.spin_letters import QUBIT, Spin

__all__ = [
    "IDENTITY",
    "ODD_BIT",
    "QUBIT",
    "BosonMode",
    "FermionSite",
    "LetterProducts",
    "Qudit",
    "SiteAlgebra",
    "Spin",
    "get_site_algebra",
]
