nnspec: 1
topology: [1, 1]
outputs:
  - scale: 1.0e+300
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
