"""Semi-supervised learning through a prior over a model's predictions."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in `__init__.pyi`. They load on first use, so that importing the
# package costs neither torch nor numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
