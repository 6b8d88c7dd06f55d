"""One model of every scheduler's reservations: what was held, when, and how much of it was used."""
