nnspec: 1
topology: [4, 1]
layers:
  - activation: identity
    neurons:
      - weights: [-.5, 2., +1.5, +.25e1]
