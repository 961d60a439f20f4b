nnspec: 1
topology: [1, 1]
inputs:
  - missing: 0
    transform: log
layers:
  - activation: identity
    neurons:
      - weights: [1]
