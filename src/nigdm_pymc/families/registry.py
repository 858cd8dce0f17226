"""Every family, by the name under which its fits are saved. One suite of tests runs over these."""

from ..specification.family import Family
from .conflict.family import ConflictFamily
from .diffusion.family import NigdmFamily
from .diffusion.two_option_family import TwoOptionFamily
from .learning.family import LearningFamily
from .race.family import RaceFamily

_FAMILIES: tuple[type[Family], ...] = (
    NigdmFamily,
    TwoOptionFamily,
    LearningFamily,
    ConflictFamily,
    RaceFamily,
)
FAMILIES = {family.kind: family for family in _FAMILIES}
