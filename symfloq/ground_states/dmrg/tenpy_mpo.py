"""TeNPy's matrix product operator of a sum of products, with or without conserved charges."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import batched, product
from math import prod

import numpy as np
from tenpy.linalg.np_conserved import Array, ChargeInfo, LegCharge
from tenpy.networks.mpo import MPO, MPOGraph
from tenpy.networks.mps import MPS
from tenpy.networks.site import GroupedSite, Site
from tenpy.networks.terms import TermList

from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.mps import MatrixProductState
from symfloq.ground_states.dmrg.site_terms import SiteTerms

_ROUNDING = 1e-15
"""A weight below this fraction of the norm is what remains of a cancellation."""


def build_mpo(
    terms: SiteTerms, dims: Sequence[int], sector: ChargeSector | None, boundary: str = "finite"
) -> MPO:
    """Build the operator divided by its norm bound. With a `sector`, it must conserve its charges.

    A Hermitian matrix such as b + b† has no definite charge, so it is split into parts that have.
    Each part is scaled to be real, so that a real operator has real tensors. If `boundary` is
    "infinite", `dims` are those of a unit cell, in which every term begins.
    """
    info = ChargeInfo(sector.moduli if sector else [])
    site_charges = sector.site_charges if sector else [np.zeros((dim, 0), int) for dim in dims]
    keys = [(len(charges), charges.tobytes()) for charges in site_charges]
    sites = {
        key: Site(LegCharge.from_qflat(info, charges).bunch()[1], sort_charge=False)
        for key, charges in dict(zip(keys, site_charges, strict=True)).items()
    }
    names: dict[tuple[Site, bytes], str] = {}

    @cache
    def split_matrix(site: Site, index: int) -> list[tuple[str, complex, np.ndarray]]:
        matrix, charges, parts = terms.matrices[index], site.leg.to_qflat(), []
        changes = np.array([info.make_valid(row - charges) for row in charges])
        for change in map(np.array, sorted(set(map(tuple, changes[matrix != 0])))):
            part = matrix * (changes == change).all(axis=2)
            factor = part.flat[abs(part).argmax()]
            part = (part / factor).real + 0.0
            name = names.setdefault((site, part.tobytes()), f"M{len(names)}")
            if name not in site.opnames:
                site.add_op(name, part, hc=False)
            parts.append((name, factor, change.astype(int)))
        return parts

    totals: dict[tuple[tuple[str, int], ...], complex] = defaultdict(complex)
    scale = terms.norm_bound
    for word, weight in terms.weights.items():
        for choice in product(
            *(split_matrix(sites[keys[i % len(keys)]], index) for i, index in word)
        ):
            if not info.make_valid(sum(change for _, _, change in choice)).any():
                term = tuple((name, i) for (name, _, _), (i, _) in zip(choice, word, strict=True))
                totals[term] += weight * prod(factor for _, factor, _ in choice) / scale
    totals = {term: c for term, c in totals.items() if abs(c) > _ROUNDING or not sector}
    weights = np.array(list(totals.values()))
    term_list = TermList(list(map(list, totals)), weights if weights.imag.any() else weights.real)
    chain = [sites[key] for key in keys]
    return MPOGraph.from_term_list(
        term_list, chain, boundary, unit_cell_width=len(dims)
    ).build_MPO()


def create_dense_mps(mpo: MPO, state: MatrixProductState) -> MPS:
    """Convert `state` to TeNPy's form, on the sites of an `mpo` without charges."""
    tensors = [Array.from_ndarray_trivial(t, labels=["vL", "p", "vR"]) for t in state.tensors]
    schmidt_values = [*state.schmidt_values, *[np.ones(1)] * mpo.finite]
    return MPS(mpo.sites, tensors, schmidt_values, mpo.bc, unit_cell_width=mpo.L)


def pair_sites(mpo: MPO) -> MPO:
    """Return a copy of `mpo` in which each two neighbouring sites are one."""
    group_sites = cache(lambda pair: GroupedSite(list(pair)))
    paired = mpo.copy()
    paired.group_sites(2, list(map(group_sites, batched(mpo.sites, 2, strict=False))))
    return paired
