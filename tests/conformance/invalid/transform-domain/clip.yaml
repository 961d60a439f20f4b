nnspec: 1
topology: [1, 1]
inputs:
  - clip: [null, -1]
    transform: sqrt
layers:
  - activation: identity
    neurons:
      - weights: [1]
