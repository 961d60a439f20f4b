nnspec: 1
topology: [1, 1]
inputs:
  - range: [0, 10]
layers:
  - activation: identity
    neurons:
      - weights: [2]
