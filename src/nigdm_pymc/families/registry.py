"""Every family. Only this list and the package's public names know them all."""

from typing import TYPE_CHECKING

from ..support.files import Location
from .confidence import flags as confidence
from .conflict import flags as conflict
from .diffusion import flags as diffusion
from .dynamic import flags as dynamic
from .learning import flags as learning
from .piecewise import flags as piecewise
from .race import flags as race

if TYPE_CHECKING:
    from ..results.fit import Fit

# The first is the default. If flags ask for several, the last of them is meant.
FAMILIES = [
    each.REGISTRATION
    for each in (diffusion, dynamic, conflict, piecewise, race, learning, confidence)
]


def load(path: Location) -> "Fit":
    """The `Fit` in a file that `Fit.save` wrote, or in a folder that `nigdm fit` wrote."""
    from ..models.loading import read_fit

    return read_fit(path, FAMILIES)
