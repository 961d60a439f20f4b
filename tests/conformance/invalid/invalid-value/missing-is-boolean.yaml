nnspec: 1
topology: [1, 1]
inputs:
  - missing: true
layers:
  - activation: identity
    neurons:
      - weights: [1]
