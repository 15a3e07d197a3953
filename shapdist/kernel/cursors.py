"""What a sweep reads of a table: a cursor for each block that some lane holds.

Small factors share a cursor, as one factor of their levels' combinations, so that a row costs one load and
one store for them all. Its coefficients and its gradient lie behind the model's own. A number of few values,
such as a flag, counts as a small factor, whose coefficients are its slope times those values.
"""

from shapdist.jit.decorators import inner
from shapdist.kernel.lanes import (
    LANES,
    Pointer,
    codes,
    doubles,
    integers,
    join_codes,
    load,
    prefetch,
    shift,
    splat,
    vectors,
)
from shapdist.kernel.layout import (
    BLOCK_SIZE,
    CODES,
    CODING_CELLS,
    FACTOR,
    FIRST,
    GROUP,
    KINDS,
    PLAYER_SET,
    TABLE_HEAD,
    TILE,
    VALUES,
    WIDTH,
    State,
)

# A cursor starts as a block does, but with the addresses of its codes and values at the tile's first row.
CURSOR_SIZE = WIDTH + 1
# A chosen block: where it is, its cursor, and what one of its levels counts in a shared code (0 if first).
_BLOCK, _CURSOR, _RADIX, _CHOICE_SIZE = range(4)


@inner
def mark_player_sets(state: State, active_sets: Pointer) -> None:
    """Note the player sets that some lane holds."""
    present = integers(state.present)
    for player_set in range(state.player_set_count):
        present[player_set] = 0
        for lane in range(LANES):
            present[player_set] |= doubles(shift(active_sets, player_set))[lane] > 0


@inner
def _join(state: State, cursor: Pointer, block: Pointer, place: int) -> None:
    """Make the cursor's factor that of its combinations with the block, with coefficients at ``place``."""
    effects, size = vectors(state.effects), cursor[WIDTH]
    for level in range(block[WIDTH] - 1, -1, -1):
        own, start = effects[block[FIRST] + level], place + level * size
        for cell in range(size):
            effects[start + cell] = effects[cursor[FIRST] + cell] + own
            vectors(state.gradient)[start + cell] = splat(0.0)
    cursor[FIRST], cursor[WIDTH] = place, size * block[WIDTH]


@inner
def open_cursors(state: State, beta: Pointer, most_cells: int) -> None:
    """Lay out the cursors by group, with their coefficients in ``effects`` and a gradient of zeros."""
    cursors, bounds = integers(state.cursors), integers(state.bounds)
    for column in range(state.columns):
        vectors(state.effects)[column], vectors(state.gradient)[column] = beta[column], splat(0.0)
    for level in range(state.coded_count):
        slope, place = beta[integers(state.coded_columns)[level]], state.columns + level
        vectors(state.effects)[place] = slope * doubles(state.coded_values)[level]
        vectors(state.gradient)[place] = splat(0.0)
    count = group = bounds[0] = state.chosen_count = 0
    first = state.block_count * (most_cells >= CODING_CELLS)
    for index in range(first, first + state.block_count):
        block = shift(integers(state.blocks), index * BLOCK_SIZE)
        while group < block[GROUP]:
            group += 1
            bounds[group] = count
        if not integers(state.present)[block[PLAYER_SET]]:
            continue
        at = bounds[group] if group % KINDS == FACTOR else count
        while at < count and cursors[at * CURSOR_SIZE + WIDTH] * block[WIDTH] > most_cells:
            at += 1
        cursor = shift(cursors, at * CURSOR_SIZE)
        choice = shift(integers(state.chosen), state.chosen_count * _CHOICE_SIZE)
        choice[_BLOCK], choice[_CURSOR], choice[_RADIX] = index, at, cursor[WIDTH] * (at < count)
        state.chosen_count += 1
        if at < count:
            _join(state, cursor, block, state.columns + state.coded_count + at * most_cells)
        else:
            cursor[FIRST], cursor[WIDTH] = block[FIRST], block[WIDTH]
            count += 1
    for rest in range(group + 1, state.predictor_count * KINDS + 1):
        bounds[rest] = count


@inner
def move_cursors(state: State, table: Pointer, start: int, rows: int) -> None:
    """Point them at a tile of the table."""
    for index in range(state.chosen_count):
        choice = shift(integers(state.chosen), index * _CHOICE_SIZE)
        block = shift(integers(state.blocks), choice[_BLOCK] * BLOCK_SIZE)
        cursor = shift(integers(state.cursors), choice[_CURSOR] * CURSOR_SIZE)
        levels = table[TABLE_HEAD + block[CODES]] + 2 * start
        if block[CODES] >= 0:
            for line in range(4 * TILE, 6 * TILE, 64):
                prefetch(codes(levels + line))
        if choice[_RADIX]:
            joint, low, radix = state.joint_codes + 2 * TILE * choice[_CURSOR], cursor[CODES], choice[_RADIX]
            for byte in range(0, 2 * rows, 2 * LANES):
                join_codes(joint + byte, low + byte, levels + byte, radix)
            levels = joint
        cursor[CODES] = levels
        values = table[TABLE_HEAD + block[VALUES]] + 8 * start if block[VALUES] >= 0 else state.ones
        scaling = shift(doubles(state.scalings), 2 * choice[_BLOCK])
        centre, scale = scaling[0], scaling[1]
        if centre != 0 or scale != 1:
            given, values = doubles(values), state.standardised + 8 * TILE * index
            for row in range(0, rows, LANES):
                prefetch(shift(given, row + TILE))
                vectors(values + 8 * row)[0] = (load(shift(given, row)) - centre) * scale
        cursor[VALUES] = values


@inner
def close_cursors(state: State) -> None:
    """Sum the gradient of shared cursors out to their factors, and that of coded numbers to their slopes."""
    gradient = vectors(state.gradient)
    for index in range(state.chosen_count - 1, -1, -1):
        choice = shift(integers(state.chosen), index * _CHOICE_SIZE)
        block = shift(integers(state.blocks), choice[_BLOCK] * BLOCK_SIZE)
        first = integers(state.cursors)[choice[_CURSOR] * CURSOR_SIZE + FIRST]
        shared, size = shift(gradient, first), max(choice[_RADIX], 1)
        for level in range(block[WIDTH] if first >= state.columns + state.coded_count else 0):
            total = splat(0.0)
            for cell in range(size):
                total += shared[level * size + cell]
                if level:
                    shared[cell] += shared[level * size + cell]
            gradient[block[FIRST] + level] += total
    for level in range(state.coded_count):
        column, value = integers(state.coded_columns)[level], doubles(state.coded_values)[level]
        gradient[column] += gradient[state.columns + level] * value
