nnspec: 1
topology: [4, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1e-5, 1E5, 1e+5, -2.5E-3]
