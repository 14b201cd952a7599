"""Markdown tables of benchmark results."""


def format_cost(value, unit):
    if unit == "s" and value < 1:
        value, unit = 1000 * value, "ms"
    return f"{float(f'{value:.3g}'):,g} {unit}".strip()


def format_ratio(ratio):
    return f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 3 else 2}f}x"


def format_row(cells):
    return f"| {' | '.join(cells)} |"


def format_table(alignments, rows):
    """Return `rows` under the keys of `alignments`, whose values are Markdown's separators."""
    separator = f"|{'|'.join(alignments.values())}|"
    return "\n".join([format_row(alignments), separator, *map(format_row, rows)])
