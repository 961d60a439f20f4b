nnspec: 1
topology: [1, 1]
inputs:
  - range: [-2, 5]
    transform: log1p
layers:
  - activation: identity
    neurons:
      - weights: [1]
