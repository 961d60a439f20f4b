nnspec: 1
topology: [1, 1]
inputs:
  - range: [null, 10]
    clip: [0, 20]
layers:
  - activation: identity
    neurons:
      - weights: [2]
