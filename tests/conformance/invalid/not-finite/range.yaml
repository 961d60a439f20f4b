nnspec: 1
topology: [1, 1]
inputs:
  - range: [0, .inf]
layers:
  - activation: identity
    neurons:
      - weights: [1]
