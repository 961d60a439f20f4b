nnspec: 1
topology: [1, 1]
inputs:
  - offset: 10
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
