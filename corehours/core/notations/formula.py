"""Arithmetic over resources, as in PBS's fairshare_usage_res. It is parsed, and never run as code."""

import ast
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

_LONGEST = 400
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "exp": np.exp,
    "fabs": np.abs,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "max": np.maximum,
    "min": np.minimum,
    "pow": np.power,
    "sqrt": np.sqrt,
}


def check_formula(text: str) -> None:
    """Raises `ValueError` for anything but arithmetic."""
    compute(text, lambda name: np.ones(1))


def compute(text: str, resource: Callable[[str], np.ndarray]) -> Any:
    """Evaluates a formula over the values that `resource` gives. The result may hold NaN or infinity."""
    if len(text) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _value(ast.parse(text.strip(), mode="eval").body, resource)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError("it is not a formula of numbers and resource names") from None


def _value(node: ast.expr, resource: Callable[[str], np.ndarray]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name(id=name):
            return resource(name)
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_value(left, resource), _value(right, resource))
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_value(operand, resource))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
            if len(arguments) == _FUNCTIONS[name].nin:
                return _FUNCTIONS[name](*(_value(argument, resource) for argument in arguments))
    raise ValueError(f"only arithmetic over resources and the functions {', '.join(_FUNCTIONS)} are allowed")
