nnspec: 1
topology: [2, 3]
classes: [left, ahead, right]
winner: largest
layers:
  - activation: identity
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
