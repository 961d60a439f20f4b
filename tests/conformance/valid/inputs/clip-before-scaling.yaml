nnspec: 1
topology: [1, 1]
inputs:
  - {clip: [0, 100], offset: 50, scale: 25}
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
