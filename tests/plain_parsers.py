"""The parsers as the papers state them, in plain Python: slow, and easy to check by eye."""


def block(matrix, rows, columns):
    return sum(matrix[i][j] for i in rows for j in columns)


def between_words(merit, i, j):
    if j - i < 2:
        return set()
    k = max(range(i + 1, j), key=lambda k: merit(i, k, j))
    return {(i, j)} | between_words(merit, i, k) | between_words(merit, k, j)


def at_a_word(merit, i, j, skip):
    if j - i < 2:
        return set()
    k = max(range(i + skip, j), key=lambda k: merit(i, k, j))
    joined = {(k, j)} if j - k > 1 else set()
    return {(i, j)} | joined | at_a_word(merit, i, k, skip) | at_a_word(merit, k + 1, j, skip)


def dist(distances):
    return between_words(lambda i, k, j: distances[k - 1], 0, len(distances) + 1)


def coo(scores):
    return at_a_word(lambda i, k, j: scores[k], 0, len(scores), skip=0)


def attnspan(matrix):
    def weight(i, j):
        return block(matrix, range(i, j), range(i, j)) / (j - i)

    return between_words(lambda i, k, j: weight(i, k) * weight(k, j), 0, len(matrix))


def mart(matrix):
    def merit(i, k, j):
        before, after = range(i, k), range(k + 1, j)
        a, b = block(matrix, before, before), block(matrix, after, after)
        c = block(matrix, before, after) + block(matrix, after, before)
        return -(a / (2 * (k - i)) + b / (2 * (j - k)) - c / ((k - i) * (j - k)))

    return at_a_word(merit, 0, len(matrix), skip=1)


def symmetric_mart(matrix):
    def mean(rows, columns):
        return block(matrix, rows, columns) / (len(rows) * len(columns))

    def merit(i, k, j):
        left, right = range(i, k), range(k, j)
        return mean(left, right) + mean(right, left) - mean(left, left) - mean(right, right)

    return between_words(merit, 0, len(matrix))


BY_NAME = {
    "dist": dist,
    "coo": coo,
    "attnspan": attnspan,
    "mart": mart,
    "symmetric-mart": symmetric_mart,
}
