nnspec: 1
topology: [2, 2]
inputs: [{categories: [red, green]}]
layers:
  - activation: identity
    neurons:
      - weights: [0.5, 0]
      - weights: [1.5, 0]
