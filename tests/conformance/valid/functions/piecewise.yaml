nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: piecewise, points: [[-1, 2], [0, -1], [4, 1]]}
    neurons:
      - weights: [1.0]
