nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: piecewise, points: [[-1, 2], [4, 1]], outside: [-7, 7]}
    neurons:
      - weights: [1.0]
