"""Triton kernels for the engine. Row counts are run-time values, so a new data size compiles nothing."""

# Triton does not take return annotations, and its decorator is untyped.
# mypy: disable-error-code="untyped-decorator, no-untyped-def"
import triton
import triton.language as tl


@triton.jit
def _activations(
    table: tl.tensor, picks: tl.tensor, rows: tl.tensor, live: tl.tensor, columns: tl.tensor,
    S: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """A tile of ReLU(sum of S table rows)."""
    inside = live[:, None] & (columns < WIDTH)[None, :]
    total = tl.zeros(inside.shape, tl.float32)
    for slot in tl.static_range(S):
        picked = tl.load(picks + rows * S + slot, live, 0).to(tl.int64)
        total += tl.load(table + picked[:, None] * WIDTH + columns[None, :], inside, 0.0).to(tl.float32)
    # Not tl.maximum, which would turn the NaN of a diverged run into 0.
    return tl.where(total < 0, 0.0, total).to(table.dtype.element_ty)


@triton.jit
def _tile(
    matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, columns: tl.tensor, COLUMNS: tl.constexpr
):  # fmt: skip
    inside = live[:, None] & (columns < COLUMNS)[None, :]
    return tl.load(matrix + rows[:, None] * COLUMNS + columns[None, :], inside, 0.0)


@triton.jit
def _store_tile(
    matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, columns: tl.tensor, COLUMNS: tl.constexpr,
    values: tl.tensor,
):  # fmt: skip
    inside = live[:, None] & (columns < COLUMNS)[None, :]
    tl.store(matrix + rows[:, None] * COLUMNS + columns[None, :], values.to(matrix.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["count"])
def gather_relu(
    table: tl.tensor, picks: tl.tensor, out: tl.tensor, count: tl.int64,
    S: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Grid: (row tiles, column tiles)."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    live = rows < count
    _store_tile(out, rows, live, columns, WIDTH, _activations(table, picks, rows, live, columns, S, WIDTH))


@triton.jit
def _logits(
    table: tl.tensor, picks: tl.tensor, readout: tl.tensor, rows: tl.tensor, live: tl.tensor,
    classes: tl.tensor,
    S: tl.constexpr, WIDTH: tl.constexpr, N_C: tl.constexpr, COLUMNS: tl.constexpr, DOT: tl.constexpr,
):  # fmt: skip
    logits = tl.zeros((rows.shape[0], classes.shape[0]), tl.float32)
    for start in range(0, WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        hidden = _activations(table, picks, rows, live, columns, S, WIDTH)
        weights = _tile(readout, classes, classes < N_C, columns, WIDTH)
        logits = tl.dot(hidden, tl.trans(weights), logits, input_precision=DOT)
    return tl.where((classes < N_C)[None, :], logits / WIDTH, float("-inf"))


@triton.jit(do_not_specialize=["count"])
def readout_loss(
    table: tl.tensor, picks: tl.tensor, readout: tl.tensor, labels: tl.tensor, weights: tl.tensor,
    losses: tl.tensor, d_logits: tl.tensor, count: tl.int64,
    S: tl.constexpr, WIDTH: tl.constexpr, N_C: tl.constexpr, PADDED: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, CLASSES: tl.constexpr, DOT: tl.constexpr,
):  # fmt: skip
    """Gather, ReLU, readout and cross-entropy with its gradient. Grid: (row tiles, runs)."""
    run = tl.program_id(1).to(tl.int64)
    local = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    rows, live = run * count + local, local < count
    readout += run * N_C * WIDTH
    label, weight = tl.load(labels + rows, live, 0), tl.load(weights + rows, live, 0.0)

    # A running log-sum-exp over tiles of classes, so that any number of classes fits in registers.
    peak = tl.full((ROWS,), float("-inf"), tl.float32)
    mass, own = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
    logits = tl.zeros((ROWS, CLASSES), tl.float32)
    for start in range(0, N_C, CLASSES):
        classes = start + tl.arange(0, CLASSES)
        logits = _logits(table, picks, readout, rows, live, classes, S, WIDTH, N_C, COLUMNS, DOT)
        new_peak = tl.maximum(peak, tl.max(logits, 1))
        mass = mass * tl.exp(peak - new_peak) + tl.sum(tl.exp(logits - new_peak[:, None]), 1)
        own += tl.sum(tl.where(classes[None, :] == label[:, None], logits, 0.0), 1)
        peak = new_peak
    tl.store(losses + rows, weight * (peak - own + tl.log(mass)), live)

    for start in range(0, N_C, CLASSES):
        classes = start + tl.arange(0, CLASSES)
        if N_C > CLASSES:
            logits = _logits(table, picks, readout, rows, live, classes, S, WIDTH, N_C, COLUMNS, DOT)
        excess = tl.exp(logits - peak[:, None]) / mass[:, None] - (classes[None, :] == label[:, None])
        _store_tile(d_logits, rows, live, classes, PADDED, excess * weight[:, None])


@triton.jit(do_not_specialize=["count", "lanes"])
def readout_backward(
    table: tl.tensor, picks: tl.tensor, readout: tl.tensor, d_logits: tl.tensor,
    d_hidden: tl.tensor, d_readout: tl.tensor, count: tl.int64, lanes: tl.int32,
    S: tl.constexpr, WIDTH: tl.constexpr, N_C: tl.constexpr, PADDED: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, CLASSES: tl.constexpr, DOT: tl.constexpr,
):  # fmt: skip
    """Gradients of the last activations, and of the readout as one partial sum for each lane.

    Grid: (column tiles * lanes, class tiles, runs). A lane takes every `lanes`-th tile of rows. Its programs
    are neighbours, so they share `d_logits` through the cache. The activations are recomputed, not read.
    """
    column_tiles: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    lane, run = tl.program_id(0) // column_tiles, tl.program_id(2).to(tl.int64)
    columns = tl.program_id(0) % column_tiles * COLUMNS + tl.arange(0, COLUMNS)
    classes = tl.program_id(1) * CLASSES + tl.arange(0, CLASSES)
    readout += run * N_C * WIDTH
    weights = _tile(readout, classes, classes < N_C, columns, WIDTH)
    partial, first_row = tl.zeros((CLASSES, COLUMNS), tl.float32), lane * ROWS
    # Not a range: the interpreter of Triton 3.6 takes no run-time bounds for one under NumPy 2.4.
    while first_row < count:
        local = first_row + tl.arange(0, ROWS)
        first_row += lanes * ROWS
        rows, live = run * count + local, local < count
        hidden = _activations(table, picks, rows, live, columns, S, WIDTH)
        excess = _tile(d_logits, rows, live, classes, PADDED)
        partial = tl.dot(tl.trans(excess), hidden, partial, input_precision=DOT)
        if N_C <= CLASSES or tl.program_id(1) == 0:
            back = tl.dot(excess, weights, input_precision=DOT)
            for first in range(CLASSES, N_C, CLASSES):
                more = first + tl.arange(0, CLASSES)
                others = _tile(readout, more, more < N_C, columns, WIDTH)
                back = tl.dot(_tile(d_logits, rows, live, more, PADDED), others, back, input_precision=DOT)
            _store_tile(d_hidden, rows, live, columns, WIDTH, tl.where(hidden > 0, back / WIDTH, 0.0))
    d_readout += (lane * tl.num_programs(2) + run) * N_C * WIDTH
    _store_tile(d_readout, classes, classes < N_C, columns, WIDTH, partial / WIDTH)


@triton.jit(do_not_specialize=["count"])
def segment_sum(
    values: tl.tensor, sources: tl.tensor, bounds: tl.tensor, targets: tl.tensor, out: tl.tensor,
    count: tl.int64,
    WIDTH: tl.constexpr, FAN_IN: tl.constexpr, GROUPS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """out[targets[g]] = the sum of values[sources[bounds[g]:bounds[g + 1]]], at most FAN_IN rows.

    Grid: (tiles of groups, column tiles). No two groups share a target, so no atomics are needed.
    """
    groups = tl.program_id(0) * GROUPS + tl.arange(0, GROUPS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    live = groups < count
    first, end = tl.load(bounds + groups, live, 0), tl.load(bounds + groups + 1, live, 0)
    total = tl.zeros((GROUPS, COLUMNS), tl.float32)
    for member in tl.static_range(FAN_IN):
        present = first + member < end
        rows = tl.load(sources + first + member, present, 0).to(tl.int64)
        total += _tile(values, rows, present, columns, WIDTH).to(tl.float32)
    _store_tile(out, tl.load(targets + groups, live, 0).to(tl.int64), live, columns, WIDTH, total)
