nnspec: 1
topology: [1, 1]
outputs:
  - scale: 1.0e-15
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [2]
    output: [2.0e-15]
  - input: [3]
    output: [2.0e-15]
