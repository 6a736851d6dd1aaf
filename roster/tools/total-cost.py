"""Total cost of owning something for some years, less its resale, with later money discounted."""

SCHEMA = {
    "type": "object",
    "properties": {
        "upfront": {"type": "number"},
        "monthly": {"type": "number"},
        "yearly": {"type": "number"},
        "years": {"type": "integer"},
        "resale": {"type": "number"},
        "discount_percent": {"type": "number"},
    },
    "required": ["years"],
}
EXAMPLES = [
    ({"upfront": 1000, "monthly": 50, "years": 3, "resale": 200}, 2600),
    ({"yearly": 110, "years": 1, "discount_percent": 10}, 100),
]


def run(years, upfront=0, monthly=0, yearly=0, resale=0, discount_percent=0):
    rate = 1 + discount_percent / 100
    running = sum((12 * monthly + yearly) / rate**year for year in range(1, years + 1))
    return round(upfront + running - resale / rate**years, 2)
