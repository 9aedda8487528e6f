"""Loads, sorts and exports made-up orders: Python that calls C, which calls Python again."""
import json
import re


class Order:
    def __init__(self, fields):
        self.customer = fields["customer"]
        self.prices = fields["prices"]

    def total(self):
        return sum(self.prices)

    def rank(self):
        return self.total(), normalize(self.customer)


def normalize(name):
    return re.sub(r"\W+", " ", name).title()


def load(text):
    return json.loads(text, object_hook=Order)


def best_first(orders):
    return sorted(orders, key=Order.rank, reverse=True)


def export(orders):
    return json.dumps(orders, default=vars)


def main():
    text = json.dumps([{"customer": f"shop-{i}", "prices": [i % 97 / 7, 4.5, i / 3]} for i in range(5000)])
    for _ in range(40):
        export(best_first(load(text)))


main()
