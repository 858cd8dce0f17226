"""Every family, by the name under which its fits are saved. One suite of tests runs over these."""

from .conflict.family import ConflictFamily
from .family import Family
from .learning.family import LearningFamily
from .nigdm import NigdmFamily
from .race.family import RaceFamily
from .two_option import TwoOptionFamily

_FAMILIES: tuple[type[Family], ...] = (
    NigdmFamily,
    TwoOptionFamily,
    LearningFamily,
    ConflictFamily,
    RaceFamily,
)
FAMILIES = {family.kind: family for family in _FAMILIES}
