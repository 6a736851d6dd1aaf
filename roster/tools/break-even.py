"""Months until a higher price up front is repaid by a monthly saving. Null if it never is."""

SCHEMA = {
    "type": "object",
    "properties": {"extra_upfront": {"type": "number"}, "monthly_saving": {"type": "number"}},
    "required": ["extra_upfront", "monthly_saving"],
}
EXAMPLES = [
    ({"extra_upfront": 900, "monthly_saving": 40}, 22.5),
    ({"extra_upfront": 900, "monthly_saving": 0}, None),
]


def run(extra_upfront, monthly_saving):
    return round(extra_upfront / monthly_saving, 1) if monthly_saving > 0 else None
