"""The memory of a Cox sweep beside the walk's own: a list of sizes and addresses, at ``state.risk_sets``."""

(
    SET_COUNT,
    # Whether some row leaves the sets before they open anew, which takes a subtraction.
    HAS_LEAVERS,
    # By row: the set that it joins and the one at which it leaves; 0 where it opens a set, else 1.
    JOINS,
    LEAVES,
    CARRIES,
    # The rows that leave, in their order.
    LEAVERS,
    # A record for each set, after one of zeros. A pair of fraction and weight for each denominator.
    SETS,
    DENOMINATORS,
    # For sums by bucket: where each row's units end, and their weights over the row's own.
    UNIT_ENDS,
    UNIT_SHARES,
    # Scratch space: w exp(η) by row. By set, its total and later its cumulative hazard, the rounding error of
    # that hazard, and the mean log of its denominators.
    RISKS,
    TOTALS,
    ERRORS,
    LOGS,
    # Or 0: the rows' linear predictors, in a table that is small enough to be summed set by set.
    ETAS,
    # Scratch space by coefficient, for the Hessian.
    MOMENTS,
    HELD_COLUMNS,
    FIELD_COUNT,
) = range(18)

# A set's record: where its rows, its leavers and its denominators end, and whether it opens.
ROWS_END, LEAVERS_END, DENOMINATORS_END, OPENS, SET_SIZE = range(5)
# The Hessian takes off the outer products of this many means at once.
MEANS_AT_ONCE = 4
# The sums of the columns over a set, their rounding errors, the sums over the set before, and those means.
MOMENT_VECTORS = 3 + MEANS_AT_ONCE
