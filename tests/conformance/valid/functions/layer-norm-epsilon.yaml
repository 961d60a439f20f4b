nnspec: 1
topology: [2, 3]
layers:
  - activation: {function: layer_norm, epsilon: 0.5, sharpness: 2}
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
