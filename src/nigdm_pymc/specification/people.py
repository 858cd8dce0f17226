"""Which columns tell a model's subjects apart, and what belongs to the person."""

from ..support.columns import names_subjects
from ..support.errors import InputError, listing
from ..support.levels import varies_within
from .design import Design
from .specification import Specification


def subject_columns(spec: Design) -> tuple[str, ...]:
    """`subject=`, or else the grouping factor that is named as subjects are, such as group:id."""
    if spec.subject:
        return (spec.subject,)
    named = [factor for factor in spec.factors if any(map(names_subjects, factor))]
    shortest = [factor for factor in named if len(factor) == min(map(len, named))]
    return shortest[0] if len(shortest) == 1 else ()


def _varying_subjects(spec: Specification) -> tuple[str, ...]:
    """The same, if they have random effects. A model's only factor will do, whatever its name."""
    factors = spec.factors
    found = subject_columns(spec) or (factors[0] if len(factors) == 1 else ())
    return found if {*found} <= {*spec.factor_columns} else ()


def has_subjects(spec: Specification) -> bool:
    return bool(_varying_subjects(spec))


def require_subjects(spec: Specification, action: str) -> tuple[str, ...]:
    if found := _varying_subjects(spec):
        return found
    if len(factors := spec.factors) > 1 and not spec.subject:
        raise InputError(
            f"{action} cannot tell which of {listing(map(':'.join, factors))} are the subjects. "
            "Name their column with subject= (--subject), or use parameters(by=...)."
        )
    raise InputError(
        f"{action} needs a model whose parameters vary between subjects. Name their column with "
        "subject= (--subject), or use parameters()."
    )


def belongs_to_person(spec: Specification, column: str, subjects: tuple[str, ...]) -> bool:
    """Whether each subject has one value of it, as of a group or an age."""
    return not varies_within(spec.rows, column, subjects)
