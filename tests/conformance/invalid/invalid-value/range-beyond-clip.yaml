nnspec: 1
topology: [1, 1]
inputs:
  - range: [0, 5]
    clip: [0, 4]
layers:
  - activation: identity
    neurons:
      - weights: [1]
