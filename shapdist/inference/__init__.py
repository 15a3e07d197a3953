"""What chance does to a Shapley value, and the tests and intervals that follow from it.

A player's gain in deviance is, to second order, a scaled noncentral χ². The scale is the dispersion of each
subset's own residuals, within and between clusters, times a design effect that is estimated as far as the
data have independent units for it. docs/intervals.md has the formulas.
"""
