nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [2]
examples:
  - input: [1]
