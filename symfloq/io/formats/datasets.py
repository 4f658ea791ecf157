"""The netCDF format of results that are xarray datasets."""

import xarray

from symfloq.errors import InputError
from symfloq.io.codec import converter

FORMATS = {xarray.Dataset: "sweep"}

converter.register_structure_hook(xarray.Dataset, lambda sweep, _: sweep)


@converter.register_unstructure_hook
def _encode_sweep(sweep: xarray.Dataset) -> xarray.Dataset:
    if not sweep.attrs.keys() & {"shape", "kind"}:
        raise InputError("this dataset is not from symfloq. Save it with its own .to_netcdf(path).")
    return sweep
