nnspec: 1
topology: [1, 1]
outputs:
  - points: [[0, 1], [2, 0], [3, -4]]
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
