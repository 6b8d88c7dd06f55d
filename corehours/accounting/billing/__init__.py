"""Chargeback: rates, charges, statements, closed months and budgets."""
