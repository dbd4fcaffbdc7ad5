"""Plots that take and return Matplotlib axes, and the offline HTML report."""

from hyperood.report.error_plots import plot_errors
from hyperood.report.page import write_audit_report, write_report
from hyperood.report.plots import (
    plot_calibration,
    plot_disk,
    plot_roc,
    plot_scores,
    score_threshold,
)
from hyperood.report.projection import DiskProjection, Distortion
from hyperood.report.structure_plots import plot_graph, plot_hierarchy

__all__ = [
    "DiskProjection",
    "Distortion",
    "plot_calibration",
    "plot_disk",
    "plot_errors",
    "plot_graph",
    "plot_hierarchy",
    "plot_roc",
    "plot_scores",
    "score_threshold",
    "write_audit_report",
    "write_report",
]
