nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: piecewise, sharpness: 2, points: [[0, 1], [1, 1], [2, 0]]}
    neurons:
      - weights: [1.0]
