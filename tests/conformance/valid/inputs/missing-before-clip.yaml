nnspec: 1
topology: [1, 1]
inputs:
  - {missing: -99, clip: [1, 5]}
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
