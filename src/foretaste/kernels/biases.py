"""Steps of a bias fit. For each row, `others` sums the other side's biases over its ratings."""

from foretaste.kernels.jit import Array, kernel


@kernel
def move_biases(
    bias: Array,
    others: Array,
    counts: Array,
    sums: Array,
    ridge: Array,
    offset: float,
    share: float,
) -> float:
    """Move each bias this share of the way to its own optimum. Returns the largest change."""
    largest = 0.0
    for row in range(len(bias)):
        best = (sums[row] - counts[row] * offset - others[row]) / (counts[row] + ridge[row])
        step = share * (best - bias[row])
        bias[row] += step
        largest = abs(step) if abs(step) > largest else largest
    return largest


@kernel
def recentre(bias: Array, ridge: Array) -> float:
    """Move the part that the biases share into α, which costs no penalty. Returns that part.

    No prediction changes, and where this has nothing left to move, α is at its optimum.
    """
    weighted = weight = 0.0
    for row in range(len(bias)):
        weighted += bias[row] * ridge[row]
        weight += ridge[row]
    for row in range(len(bias)):
        bias[row] -= weighted / weight
    return weighted / weight


@kernel
def bias_terms(
    bias: Array,
    others: Array,
    counts: Array,
    sums: Array,
    ridge: Array,
    offset: float,
    cross: float,
) -> tuple[float, float]:
    """One side's terms of the expanded squared error, and its penalty."""
    error = penalty = 0.0
    for row in range(len(bias)):
        own = bias[row] + offset
        error += own * (counts[row] * own - 2 * sums[row] + 2 * cross * others[row])
        penalty += ridge[row] * bias[row] * bias[row]
    return error, penalty
