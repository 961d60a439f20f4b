nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: identity, sharpness: 1.0e+300}
    neurons:
      - weights: [5e-324]
