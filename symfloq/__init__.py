"""Exact Floquet expansions, learned rotating frames and phase diagrams for lattice models.

Each name is imported when it is first used, so that deriving a formula does not import torch.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
