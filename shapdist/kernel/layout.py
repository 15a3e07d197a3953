"""The memory that compiled code works on.

Compiled functions take one record, ``State``, of sizes, settings and addresses. One argument of one type
compiles in half the time of dozens of arrays, and can have only one signature in the cache.

A *block* is the coefficients of a factor, a number column or a factor's slopes in one linear predictor. Its
*player set* holds the players that bring it into a model; set 0 is empty, and so in every model. A *batch* is
eight subsets, one a lane. A *table* is a list of addresses: rows, perhaps merged, by column. A *tile* is the
rows that a sweep works on at a time.
"""

from typing import Any

import numpy as np

# Rows whose linear predictors stay in the first-level cache between the three steps of a sweep.
TILE = 128
# Rows that the loops take at once. A table has at least this many.
STRIDE = 8
# Rows whose keys are worked out at once, in merging.
KEY_CHUNK = 256
# Factors share a cursor only if the table has this many rows for each of their levels' combinations.
ROWS_A_CELL = 16
# Numbers of few values are read as codes if cursors may have this many cells.
CODING_CELLS = 32
SECANT_PAIRS = 4

# The fields of a block. Blocks are sorted by group: linear predictor * KINDS + kind.
CODES, VALUES, FIRST, WIDTH, PLAYER_SET, GROUP, BLOCK_SIZE = range(7)
FACTOR, SLOPES, NUMBER, KINDS = range(4)
# The head of a table. Its columns' addresses follow, codes before numbers.
# A sweep in single precision notes two doubles in it: the sum of its weights, and its squared rounding error.
ROWS, RESPONSES, WEIGHTS, ARENA_TOP, TOTAL_WEIGHT, SQUARED_ERROR, TABLE_HEAD = range(7)
# The fields of a batch's step in a schedule. Batches count from 1: 0 is the model that the walk starts from.
PARENT, SLOT, DESCENDANTS, HINTS, STEP_SIZE = range(5)
# What a sweep computes beside the loss.
GRADIENT, CURVATURES, HESSIAN, BUCKETS, PREDICTORS = range(5)
# What a fit reports, each as a vector.
LOSS, RANK, OUTCOME, SWEEPS, REPORT_SIZE = range(5)
CONVERGED, DIVERGED, AT_EDGE, FAILED = range(4)
# What the compiled entry point can be asked to do.
WALK, SWEEP, MERGE, FORMS, STEPS, SOLVE = range(6)

_INTEGERS = {
    "predictor_count": "linear predictors a row",
    "columns": "coefficients",
    "diagonal": "the first coefficients, those of the largest factor, whose block of the Hessian is diagonal",
    "hessian_size": "vectors in a packed Hessian",
    "block_count": "",
    "coded_count": "the values of all numbers that are read as codes",
    "player_set_count": "",
    "code_columns": "",
    "table_size": "words in a table",
    "batches": "",
    "mode": "what a sweep computes",
    "bucket_count": "or the number of vectors whose quadratic forms are wanted",
    "equation_count": "the first linear predictors, whose gradients count as a row's score",
    "bucket_scores": "whether those scores are summed by bucket too",
    "output_size": "vectors of output for each batch",
    "aliased": "whether any subset can have aliased columns",
    "careful": "whether every step takes the exact Hessian",
    "given_starts": "whether each batch starts from its own ``betas``, and not from its parent's",
    "bounded": "whether a fit can lie on the edge of the means' range",
    "unitless": "whether the linear predictor is free of the response's unit, so that a step has a size",
    "has_classes": "whether the response is a class, which merging must not average",
    "merge_limit": "the most rows that a merged table may have",
    "arena_end": "",
    "most_cells": "combinations of the levels of factors that share a cursor",
    "chosen_count": "blocks that some lane holds",
    "live_count": "coefficients that some lane fits",
    "live_diagonal": "those of them in the diagonal block",
}
_ADDRESSES = {
    "loss": "the family's function",
    "shared_sweep": "or 0: a function that sweeps at ``trial`` in the walk's stead, given the mode",
    "own_sweep": "or 0: the sweep of a loss that is no sum over rows, which takes the usual one's arguments",
    "risk_sets": "what that sweep reads beside the table",
    "settings": "its nuisance parameter, barrier and centre",
    "single_sweep": "or 0: a function that sweeps in single precision, where that is precise enough",
    "single": "what that function works with",
    "blocks": "as they are, and then again with numbers of few values as factors",
    "scalings": "by block: the centre and the scale of its numbers",
    "coded_columns": "by level of such a factor: the coefficient that it stands for",
    "coded_values": "by level of such a factor: its number",
    "row_start": "by coefficient: where its row of a packed Hessian starts",
    "order": "the coefficients in the order of elimination: of aliased ones, the later is left out",
    "player_set_of": "by coefficient",
    "free": "by coefficient: 1 where it is fitted, -1 where it is fixed but counts in the rank, else 0",
    "fixed_values": "by coefficient: its value where it is not fitted",
    "spreads": "by coefficient: its column's root mean square",
    "floors": "by coefficient: the least curvature that a step reckons with",
    "ridge": "or 0: by coefficient, the curvature of a penalty that draws it towards 0",
    "null": "by coefficient: the null model",
    "needs": "by player set and table column: whether the player set reads it",
    "radices": "by table column: the number of codes; for numbers, 1 where codes stand for them, else 0",
    "steps": "by batch",
    "active_sets": "by batch and player set: 1 in the lanes that hold it",
    "tables": "by slot",
    "hessian_rows": "or 0: a table of some of the rows, whose Hessians stand in for those of all",
    "hessian_of": "by slot: the slot whose Hessian stands for it",
    "hessians": "by slot",
    "gram": "the packed cross products of the columns",
    "betas": "by batch and coefficient",
    "misses": "by batch and coefficient: the fit less its start from the parent",
    "reports": "by batch",
    "buckets": "by row; or the vectors whose quadratic forms are wanted",
    "output": "",
    "slots": "the hash table for merging",
    "groups": "the merged rows' keys and sums",
}
_NUMBERS = {
    "null_loss": "",
    "scale": "the null deviance",
    "tolerance": "the Newton decrement, over the null deviance, at which a fit stops",
    "leeway": "the most that this is multiplied by, where inherited Hessians have proved good",
    "misjudgement": "the largest squared relative error of those in this walk, or 0 before the first",
    "noise": "the rounding error of a loss",
    "sweep_error": "the last sweep's standard error from single precision, or 0",
}
# Scratch space, by what its length in vectors follows.
SCRATCH_BY_BLOCK = ("chosen", "bounds", "cursors", "present", "wanted")
SCRATCH_BY_COLUMN = (
    *("live", "live_start", "active", "pivots", "trial"),
    *("point", "live_gradient", "direction", "change"),
)
SCRATCH_OTHER = (
    *("etas", "curvatures", "losses", "ones", "zeros", "padded", "keys", "factors", "secants"),
    *("effects", "gradient", "joint_codes", "standardised"),
)

STATE = np.dtype(
    [
        (name, np.int64)
        for name in (*_INTEGERS, *_ADDRESSES, *SCRATCH_BY_BLOCK, *SCRATCH_BY_COLUMN, *SCRATCH_OTHER)
    ]
    + [(name, np.float64) for name in _NUMBERS]
)
State = Any
