nnspec: 1
topology: [1, 1]
inputs:
  - {clip: [-2, 20], points: [[0, 0], [10, 1]]}
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
