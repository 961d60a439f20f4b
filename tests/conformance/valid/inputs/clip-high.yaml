nnspec: 1
topology: [1, 1]
inputs:
  - clip: [~, 2]
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
