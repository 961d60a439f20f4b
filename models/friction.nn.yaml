nnspec: 1
name: friction
description: |
  The Darcy friction factor of turbulent flow in a pipe, from the Reynolds number and the relative roughness.
  It stands in for the Colebrook equation, which has to be solved by iteration. It was trained with L-BFGS on
  2,000 solutions, and on 100,000 others it is off by 0.07% on average and 0.4% at most.
topology: [2, 4, 4, 4, 1]
inputs:
  - name: reynolds
    range: [4000.0, 100000000.0]
    transform: log10
    offset: 5.8
    scale: 1.3
  - name: roughness
    range: [1.0e-6, 0.05]
    transform: log10
    offset: -3.65
    scale: 1.4
outputs:
  - name: friction
    transform: log
    offset: -3.9
    scale: 0.6
layers:
  - name: stem
    activation: tanh
    neurons:
      - name: n1
        weights: [0.8108, 0.9122]
        threshold: 1.0081
      - name: n2
        weights: [0.5063, 0.736]
        threshold: -0.2655
      - name: n3
        weights: [-0.2128, -0.0041]
        threshold: -0.3156
      - name: n4
        weights: [0.3205, 0.6476]
        threshold: -1.3543
  - name: block
    activation: tanh
    neurons:
      - name: n1
        weights: [1.2313, 0.6961, 0.8065, 0.0599]
        threshold: -0.5306
      - name: n2
        weights: [0.6132, -0.4941, 0.8438, -0.6545]
        threshold: 0.878
      - name: n3
        weights: [0.0709, -0.4858, 0.4344, 0.3476]
        threshold: 1.1742
      - name: n4
        weights: [-0.2126, -0.1599, 2.4327, 1.8467]
        threshold: 0.6846
  - name: residual
    sources: [stem, block]
    wiring: one_to_one
    activation: identity
    neurons:
      - name: n1
        weights: [1.0, 1.0]
        threshold: 0.0
      - name: n2
        weights: [1.0, 1.0]
        threshold: 0.0
      - name: n3
        weights: [1.0, 1.0]
        threshold: 0.0
      - name: n4
        weights: [1.0, 1.0]
        threshold: 0.0
  - name: output
    activation: identity
    neurons:
      - name: friction
        weights: [-0.5436, 2.2206, 2.8363, 2.0208]
        threshold: 0.889
examples:
  - input: [4000.0, 1.0e-6]
    output: [0.039845532]
  - input: [100000.0, 0.0001]
    output: [0.018517756]
  - input: [1000000.0, 0.001]
    output: [0.019945971]
  - input: [100000000.0, 0.05]
    output: [0.071339021]
properties:
  - name: the factor stays on the Moody chart
    within: {friction: [0.005, 0.08]}
