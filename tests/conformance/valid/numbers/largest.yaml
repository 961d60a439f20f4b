nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1.7976931348623157e308]
