nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [0]
    output: [5.5e-17]
  - input: [1.0e-16]
    output: [0]
