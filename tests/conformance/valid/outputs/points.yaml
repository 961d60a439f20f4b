nnspec: 1
topology: [1, 1]
outputs:
  - points: [[0, 0], [10, 0.5], [110, 1]]
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
