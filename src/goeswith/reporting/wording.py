"""The words that suit the data, and numbers as people say them."""

from typing import Any, NamedTuple

import numpy as np

from goeswith.mining.discovery import Discovery


class Words(NamedTuple):
    """What the page calls things. Each noun takes an s in the plural."""

    basket: str
    item: str
    user: str
    later: str
    earlier: str
    having: str
    had: str
    usually: str
    together: str

    @classmethod
    def of(cls, discovery: Discovery) -> "Words":
        data = discovery.data
        periods = ("later", "earlier") if discovery.by_time else ("held-out", "searched")
        if data.has("rating"):
            usually = "users who like as many things usually like it"
            return cls("user", "item", "user", *periods, "who liked", "liked", usually, "Liked together")
        is_shop = data.has("price") or data.has("quantity")
        item, user = ("product", "customer") if is_shop else ("item", "user")
        basket = ("order" if is_shop or data.has("time") else "basket") if data.has("basket") else user
        usually = f"{basket}s {'of that size' if data.has('basket') else f'with as many {item}s'} usually have it"
        return cls(basket, item, user, *periods, "with", "had", usually, "Bought together")

    def sentence(self, rule: dict[str, Any]) -> list[str]:
        """A named rule and its evidence, in five pieces: the second and the fourth are to be stressed."""
        count = rule["test_antecedent_count"]
        return [
            f"Of {counted(count, f'{self.later} {self.basket}')} {self.having} ",
            " and ".join(map(shortened, rule["antecedent"])),
            f", {percent(rule['test_confidence'])} also {self.had} ",
            shortened(rule["consequent"][0]),
            f"; {self.usually} {percent(rule['test_expected'] / count)} of the time.",
        ]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def percent(share: float) -> str:
    """A whole percentage, which never rounds to all or nothing."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def roughly(amount: float) -> str:
    """An amount to two significant figures."""
    return f"{float(f'{amount:.2g}'):,.{0 if amount >= 9.95 else 1}f}"


def day(time: np.datetime64) -> str:
    date = time.astype("datetime64[D]").item()
    return f"{date.day} {date:%B %Y}" if not isinstance(date, int) else str(time)


def shortened(name: str, most: int = 120) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"
