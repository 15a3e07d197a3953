# Which uncertain inputs drive a timber beam's deflection?
#   shapdist run configs/beam.yaml --allow-code
sensitivity:
  model: beam.py:deflection
  # In the order of the model's columns. Each is a name in scipy.stats, with its keywords.
  inputs:
    load: {distribution: lognorm, s: 0.2, scale: 3}
    span: {distribution: uniform, loc: 4, scale: 0.5}
    width: {distribution: norm, loc: 0.1, scale: 0.004}
    depth: {distribution: norm, loc: 0.25, scale: 0.01}
    modulus: {distribution: lognorm, s: 0.13, scale: 11}
  # Width and depth come off the same saw, and longer beams tend to be deeper.
  correlation:
    - [1, 0,   0,   0,   0]
    - [0, 1,   0,   0.3, 0]
    - [0, 0,   1,   0.6, 0]
    - [0, 0.3, 0.6, 1,   0]
    - [0, 0,   0,   0,   1]
  n: 8192
