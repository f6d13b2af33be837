"""Figures with intervals from resampling patients or slides."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd


def compute_balanced_accuracy(table: pd.DataFrame) -> float:
    """No answer counts as wrong."""
    return (table.predicted == table.label).groupby(table.label).mean().mean()


def format_interval(table: pd.DataFrame, measure: Callable[[pd.DataFrame], float] | str) -> str:
    """Format `measure`, or the mean of that column, with its 95% interval from resampling the `group` column."""
    if isinstance(column := measure, str):
        return format_interval(table, lambda sample: sample[column].mean())
    groups = list(table.groupby("group").indices.values())
    draws = np.random.default_rng(0).integers(len(groups), size=(500, len(groups)))
    values = [measure(table.iloc[np.concatenate([groups[index] for index in draw])].reset_index()) for draw in draws]
    return "{:.3f} ({:.3f}-{:.3f})".format(measure(table), *np.percentile(values, [2.5, 97.5]))


def _format_count(table: pd.DataFrame, label: str, predicted: str) -> str:
    is_labelled = table.label == label
    return f"{(table.predicted[is_labelled] == predicted).sum()}/{is_labelled.sum()}"


def format_accuracy(name: str, table: pd.DataFrame) -> str:
    count = partial(_format_count, table)
    return (
        f"{name}: {len(table)} of {table.group.nunique()} patients or slides; "
        f"balanced accuracy {format_interval(table, compute_balanced_accuracy)}, "
        f"baseline {1 / table.label.nunique():.3f}; "
        f"indeterminate {(table.predicted == 'indeterminate').sum()}, "
        f"declined {(table.predicted == 'not assessed').sum()}; "
        f"carcinoma as benign {count('carcinoma', 'benign')}, neoplasia as benign {count('neoplasia', 'benign')}, "
        f"benign as carcinoma {count('benign', 'carcinoma')}"
    )
