nnspec: 1
topology: [1, 1]
inputs:
  - {missing: 0, offset: 1}
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
