nnspec: 1
topology: [3, 2]
layers:
  - wiring: one_to_one
    activation: identity
    neurons:
      - weights: [1]
      - weights: [2]
examples:
  - input: [1, 2, 3]
