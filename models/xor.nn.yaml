nnspec: 1
name: xor
description: Exclusive or, from three threshold units.
topology: [2, 2, 1]
inputs:
  - name: a
  - name: b
layers:
  - name: hidden1
    activation: step
    neurons:
      # The threshold is added to the sum, so this fires when a + b > 0.5.
      - name: either
        weights: [1.0, 1.0]
        threshold: -0.5
      - name: both
        weights: [1.0, 1.0]
        threshold: -1.5
  - name: output
    activation: step
    neurons:
      - name: y1
        weights: [1.0, -1.0]  # either, but not both
        threshold: -0.5
examples:
  - input: [0.0, 0.0]
    output: [0.0]
  - input: [0.0, 1.0]
    output: [1.0]
  - input: [1.0, 0.0]
    output: [1.0]
  - input: [1.0, 1.0]
    output: [0.0]
