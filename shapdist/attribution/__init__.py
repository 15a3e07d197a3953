"""From the values of subsets to Shapley values, dominance and intervals: arrays in, arrays out."""
