"""The compiled lattice walk, which fits eight subsets at a time, one in each lane of a vector."""
