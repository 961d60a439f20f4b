nnspec: 1
topology: [1, 1]
outputs:
  - transform: log10
    points: [[0, 0], [1, 0.5], [3, 1]]
layers:
  - activation: identity
    neurons:
      - weights: [1]
