"""Every limit of size that all families share, and the one guard that refuses more.

Each lies above what a large study brings, and is checked before the work that it would spare.
The manual's page on limits lists them.
"""

from typing import NamedTuple

from .errors import InputError


class Limit(NamedTuple):
    most: int
    things: str  # what is counted


def require_within(limit: Limit, count: float, what: str, remedy: str) -> None:
    """`what` begins the message, and ends in a verb that the count follows."""
    if count > limit.most:
        raise InputError(
            f"{what} {count:,.0f} {limit.things}, and the limit is {limit.most:,}. {remedy}"
        )


# All the files that are read at once
READ_BYTES = Limit(2_000_000_000, "bytes")  # unpacked
READ_ROWS = Limit(10_000_000, "rows")
READ_COLUMNS = Limit(10_000, "columns")
READ_CELLS = Limit(200_000_000, "cells (rows times columns)")
NAMED_RESPONSES = Limit(1_000, "responses")  # at one boundary

# One compressed file. Only unpacking tells its size, so each is what unpacks in a few seconds.
ZIPPED_BYTES = Limit(1_000_000_000, "bytes")  # .gz and .zip
XZ_BYTES = Limit(500_000_000, "bytes")
BZ2_BYTES = Limit(300_000_000, "bytes")

# One file of a format. Those that are parsed whole cost many times their unpacked size.
LINE_BYTES = Limit(30_000_000, "bytes")  # jsPsych puts whole images and gaze traces in a cell
CELL_CHARACTERS = Limit(10_000_000, "characters")  # in delimited text
WORKBOOK_BYTES = Limit(400_000_000, "bytes")
WORKBOOK_CELLS = Limit(10_000_000, "cells (rows times columns, over all sheets)")
JSON_BYTES = Limit(600_000_000, "bytes")
JSON_VALUES = Limit(50_000_000, "values")
JSON_NESTED = Limit(10_000_000, "rows or other objects and lists")
R_BYTES = Limit(300_000_000, "bytes")
R_STRINGS = Limit(5_000_000, "cells of text (factors aside)")  # each makes two Python objects
R_SEQUENCES = Limit(30_000_000, "numbers in sequences")  # R stores 1:n as three numbers
MATLAB_BYTES = Limit(300_000_000, "bytes")
MATLAB_CELLS = Limit(500_000, "cells and fields")  # in version 7.3, where each is slow to read
SPSS_STATA_CELLS = Limit(50_000_000, "cells (rows times columns)")

# Models
TRIALS = Limit(5_000_000, "trials")
SAMPLED_TRIALS = Limit(20_000, "trials")  # each with effects of its own to sample
RESPONSES = Limit(10, "responses")
FORMULA_ROWS = Limit(10_000_000, "rows")  # where a trial has several
SYMBOLS = Limit(300, "symbols")  # in a formula or a hypothesis
PRODUCTS = Limit(10, "products")  # in a linear formula
OPERATIONS = Limit(600, "operations and names")  # in a nonlinear one, with those that it names
TERMS = Limit(1024, "terms")  # that a linear formula expands to
TERMS_OF_A_PRODUCT = Limit(50_000, "terms")  # before those that repeat are merged
QUERY = Limit(10_000, "characters")
BASIS_FUNCTIONS = Limit(30, "basis functions")
DEFINED = Limit(50, "parameters")
VARIABLES = Limit(20, "variables")  # of a learning rule
LEARNT_VALUES = Limit(50_000_000, "learnt values")  # variables × options of a block × trials
DESIGN_COLUMNS = Limit(500, "coefficients")
DESIGN_ENTRIES = Limit(200_000_000, "entries")  # columns × distinct rows
COEFFICIENTS = Limit(2_000, "coefficients")
RANDOM_EFFECTS = Limit(50_000, "effects")  # in one term
CORRELATED = Limit(20, "correlated effects")
GROUPS_WITH_OWN_SDS = Limit(20, "groups")

# Draws and results
DRAWS = Limit(1_000_000, "draws")
SIMULATED_SETS = Limit(100_000, "draws")
STORED_NUMBERS = Limit(200_000_000, "numbers")  # draws × coefficients and random effects
SAMPLED_EFFECTS = Limit(100_000_000, "effects")  # draws × trials, until they are summarised
POINTWISE_NUMBERS = Limit(500_000_000, "numbers")  # draws × trials in a group of `idata`
GRID_VALUES = Limit(100_000_000, "values")  # draws × cells
POINTS_AT = Limit(5_000_000, "values")  # of one column in at=, repeats included
CELL_DRAWS = Limit(4_000_000, "simulated cells")  # a check keeps about 30 numbers for each
SIMULATED_TRIALS = Limit(50_000_000, "rows")  # a table of 1.6 GB
PREDICTED_VALUES = Limit(1_000_000_000, "values")  # since each draw copies the whole table
PATH_ROWS = Limit(20_000_000, "rows")  # a table of 0.8 GB
STEPS = Limit(20_000_000_000, "steps")  # of simulations on a grid: some minutes of work
HYPOTHESES = Limit(200, "hypotheses")
SCORES = Limit(200, "columns of numbers")
TRAIT_COMPONENTS = Limit(40, "predictors and effects")

# Figures
PANELS = Limit(48, "panels")
OVERLAID_FITS = Limit(5, "fits")

# Simulation studies
REPLICATES = Limit(100_000, "replicates")  # over all sizes and models
SIZES = Limit(100, "sizes")
STUDY_TRIALS = Limit(50_000_000, "trials")  # over all sizes and models, which are held at once
WORKERS = Limit(1024, "workers")
EQUIVALENCE_TRIALS = Limit(10_000_000, "trials")
